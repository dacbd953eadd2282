import { expect, it } from 'vitest';
import { agentTool, createAgent } from '../../src/index.ts';
import { toolUse } from '../../src/testing/index.ts';
import { MODEL, open, tool } from '../support/session.ts';

it("judges a sub-agent's calls by the state of the parent whose policy it is", async () => {
  const pay = tool('pay', 'write');
  const child = createAgent({ model: MODEL, tools: [pay], state: { onlyReads: false } });
  const { ask } = await open([[toolUse('sub', { prompt: 'Pay' })], [toolUse('pay')], 'I may not', 'Done'], {
    tools: [agentTool({ name: 'sub', description: 'Pays', agent: child })],
    state: { onlyReads: true },
    canUseTool: ({ name, state }) => (name === 'pay' && state.onlyReads ? 'deny' : 'allow'),
  });
  expect([(await ask('Go')).result.text, pay.runs.length]).toEqual(['Done', 0]);
});
