import { execFile } from 'node:child_process';
import { mkdtempDisposableSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { samplesOf } from '../../.ci/samples.ts';
import { pause, reply, scriptedModel, toolUse } from '../../src/testing/index.ts';
import { serve } from '../support/loopback.ts';

const PROGRAMS = resolve('docs/examples/guides');
const sent = (request) => JSON.stringify(request.messages);

/** A guide's program as a user runs it, in a folder of its own, with the scripted model at the API's address. */
async function guide(name, script, files = {}) {
  const model = scriptedModel(script);
  const server = await serve(model);
  const folder = mkdtempDisposableSync(join(tmpdir(), 'agentchart-guide-'));
  onTestFinished(async () => {
    await server.close();
    folder.remove();
    expect(model.rejected).toEqual([]);
  });
  const write = (file, text) => writeFileSync(join(folder.path, file), text);
  for (const [file, text] of Object.entries(files)) write(file, text);
  const env = { ...process.env, ANTHROPIC_API_KEY: 'dummy', ANTHROPIC_BASE_URL: server.baseURL };
  const command = ['--conditions=agentchart-source', join(PROGRAMS, `${name}.ts`)];
  const run = (...args) => promisify(execFile)(process.execPath, [...command, ...args], { cwd: folder.path, env });
  return { run, write, requests: model.requests };
}

it.each(readdirSync(PROGRAMS))('shows %s in its guide as it is, and it needs no cast', (file) => {
  const program = readFileSync(join(PROGRAMS, file), 'utf8');
  expect(samplesOf(`docs/guides/${file.replace(/ts$/, 'md')}`)[0].code).toBe(program);
  expect(program).not.toMatch(/ as |@ts-|: any\b/);
});

it('asks the user in the terminal, and gives the model the answer', async () => {
  const script = [[toolUse('ask_user', { question: 'Which order?' })], 'Dear shop'];
  const { run, requests } = await guide('ask-the-user', script);
  const running = run();
  running.child.stdout.once('data', () => running.child.stdin.end('Order 42\n'));
  expect((await running).stdout).toBe('Which order? Dear shop\n');
  expect(requests[1].messages.at(-1).content).toMatchObject([{ type: 'tool_result', content: 'Order 42' }]);
});

it('guards against a large refund, and against an answer with a card number', async () => {
  const refunds = [240, 40].map((euros) => [toolUse('refund', { euros })]);
  const { run, requests } = await guide('guardrail', [...refunds, 'Sent to 4242 4242 4242 4242.', 'It is on its way.']);
  expect((await run()).stdout).toBe('It is on its way.\n');
  expect(sent(requests[3])).toMatch(/At most 50 euros.*Refunded 40 euros.*Never write out a card number/);
  expect(sent(requests[3])).not.toMatch(/Refunded 240|4242 4242/);
});

it('does not let the model finish until the tests pass', async () => {
  const fix = toolUse('edit', { file_path: 'sum.mjs', old_string: 'a - b', new_string: 'a + b' });
  const { run, requests } = await guide('tests-first', ['Nothing is wrong.', [fix], 'Fixed.'], {
    'sum.mjs': 'export const sum = (a, b) => a - b;',
    'sum.test.mjs': "import { sum } from './sum.mjs'; if (sum(1, 2) !== 3) throw new Error('The sum is wrong');",
  });
  expect((await run()).stdout).toBe('Fixed.\n');
  expect(sent(requests[1])).toMatch(/The tests still fail.*The sum is wrong/);
});

it('reminds the model of its todo list after a summary that left it out', async () => {
  const plan = toolUse('plan', { todos: ['Pack', 'Fly'] });
  const script = [[plan], 'A long plan. '.repeat(400), 'The user moves to Oslo.', 'Pack.'];
  const { run, requests } = await guide('todo-list', script);
  expect((await run()).stdout).toBe("Pack. [ 'Pack', 'Fly' ]\n");
  expect(sent(requests[3])).toMatch(/The user moves to Oslo.*Still to do: Pack, Fly/);
  expect(sent(requests[3])).not.toContain('"todos"');
});

it('sends no request for a tenant whose credit another session has spent', async () => {
  const { run, requests } = await guide('tenant-budget', [reply(['Roses'], { usage: { output_tokens: 5000 } })]);
  expect([(await run()).stdout, requests.length]).toEqual(['Roses\nExample Ltd is out of credit.\n', 1]);
});

it('lets the model go on while a command runs, and then tells it the outcome', async () => {
  const script = [[toolUse('build')], ['The notes', pause(() => write('go', ''))], 'Built, and here are the notes.'];
  const { run, write, requests } = await guide('background-command', script, {
    'package.json': '{ "scripts": { "build": "until [ -e go ]; do sleep 0.05; done; echo 12 files" } }',
  });
  expect((await run()).stdout).toBe('build succeeded\nBuilt, and here are the notes.\n');
  expect(sent(requests[1])).toContain('running in the background');
  expect(sent(requests[2])).toContain('12 files');
});

it('restores a host in a new process, which asks again, takes the approval and refunds once', async () => {
  const { run, requests } = await guide('persist-a-host', [[toolUse('refund', {}, { id: 'toolu_1' })], 'Sorry!']);
  expect((await run()).stdout).toBe('Waiting for approval: toolu_1\n');
  expect((await run()).stdout).toBe('Waiting for approval: toolu_1\n');
  expect((await run('toolu_1')).stdout).toMatch(/^(Waiting.*\n)?Refunded\.\nSorry!\n$/);
  expect((await run('toolu_1')).stdout).not.toContain('Refunded');
  expect(requests).toHaveLength(2);
});
