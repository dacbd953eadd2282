import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAgent, query } from 'agentchart';
import { scriptedModel, toolUse } from 'agentchart/testing';
import { createActor } from 'xstate';
import { planThenAct } from './playbook.ts';
import { codingTools } from './tools.ts';

await using project = await mkdtempDisposable(join(tmpdir(), 'coding-agent-'));
await writeFile(join(project.path, 'sum.mjs'), 'export const sum = (a, b) => a - b;\n');
await writeFile(
  join(project.path, 'sum.test.mjs'),
  "import { equal } from 'node:assert';\nimport { sum } from './sum.mjs';\nequal(sum(2, 3), 5);\n",
);

// A hasty model. Leave out `client` to talk to the real API.
const change = (from: string, to: string) =>
  toolUse('edit', { file_path: 'sum.mjs', old_string: from, new_string: to });
const { client } = scriptedModel([
  [change('a - b', 'a * b')],
  [toolUse('read', { file_path: 'sum.mjs' })],
  [toolUse('begin_work', { plan: 'Use the right operator.' })],
  [change('a - b', 'a * b'), toolUse('run_tests')],
  'That should do it.',
  [change('a * b', 'a + b'), toolUse('run_tests')],
  'Fixed, and the tests pass.',
]);

const agent = createAgent({
  model: 'claude-opus-5-6',
  client,
  tools: codingTools(project.path),
  playbook: planThenAct,
  canUseTool: ({ name }) => (name === 'begin_work' ? 'ask' : 'allow'),
});
const actor = createActor(agent).start();

for await (const event of query(actor, 'Fix the bug in sum.mjs.')) {
  const block = event.type === 'user' ? event.message.content[0] : undefined;
  if (block?.type === 'tool_result' && block.is_error)
    console.log('error:', JSON.stringify(block.content).slice(0, 70));
  if (block?.type === 'text') console.log('user:', block.text);
  if (event.type === 'playbook_move') console.log('state:', JSON.stringify(event.to));
  if (event.type === 'result') console.log('result:', event.error?.message ?? event.text);
  if (event.type === 'approval_request') {
    console.log('approved:', JSON.stringify(event.input));
    actor.send({ type: 'approve', toolUseId: event.toolUseId });
  }
}
