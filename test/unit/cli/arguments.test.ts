import { expect, it } from 'vitest';
import { parseArguments } from '../../../src/cli/arguments.ts';

it.each([
  [['--resume'], { resume: true }],
  [['--resume', '-p', 'go', 'on'], { resume: true, prompt: 'go on' }],
  [['-r', 'abc', 'go'], { resume: 'abc', prompt: 'go' }],
  [['-pr'], { resume: true, print: true }],
  [['--', '--resume'], { resume: undefined, prompt: '--resume' }],
  [['--allow', 'write, edit'], { allowed: ['write', 'edit'] }],
  [['--allow', 'all'], { allowed: ['write', 'edit', 'bash'] }],
  [['--agent', 'a.ts', '--allow', 'ship,all'], { agent: 'a.ts', allowed: ['ship', 'all'], model: undefined }],
  [['view', '.sessions', '--port', '4000'], { view: true, source: '.sessions', port: 4000 }],
  [['--', 'view', 'the', 'diff'], { view: false, prompt: 'view the diff' }],
  [[], { allowed: [], format: 'text' }],
])('reads %j', (argv, expected) => {
  expect(parseArguments(argv, {})).toMatchObject(expected);
});

it.each([
  [['--nope'], '--nope'],
  [['--resume', ''], '--resume was given an empty value'],
  [['--model', ' '], '--model was given an empty value'],
  [['--output-format', 'json'], 'needs -p'],
  [['-p', '--output-format', 'xml'], 'but got "xml"'],
  [['--allow', 'rm'], 'but got "rm"'],
  [['--max-turns', '0'], 'above 0'],
  [['view', 'the', 'diff'], 'put -- before it'],
  [['view', '-p'], 'view does not take --print'],
  [['view', '--port', '70000'], '0 to 65535'],
  [['--port', '4000'], 'needs --inspect'],
  [['--record', 'a', '--replay', 'b'], 'together'],
])('refuses %j, naming the cause', (argv, message) => {
  expect(() => parseArguments(argv, {})).toThrow(message);
});

it('takes the session directory from the flag, then its variable, then XDG_STATE_HOME', () => {
  const env = { AGENTCHART_SESSION_DIR: '/own', XDG_STATE_HOME: '/state' };
  expect(parseArguments(['--session-dir', 'flag'], env).sessionDir).toBe('flag');
  expect(parseArguments([], env).sessionDir).toBe('/own');
  expect(parseArguments([], { XDG_STATE_HOME: '/state' }).sessionDir).toBe('/state/agentchart');
});
