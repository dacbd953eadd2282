import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { createAgent, defineTool, memoryStore, query } from 'agentchart';
import * as integration from 'agentchart/integration';
import { reply, scriptedModel, toolUse } from 'agentchart/testing';
import { expect, it } from 'vitest';
import { createActor } from 'xstate';
import { samplesOf } from '../../.ci/samples.ts';

const PAGE = 'docs/reference/integration.md';

it('documents every name that it exports', () => {
  const page = readFileSync(PAGE, 'utf8');
  expect(Object.keys(integration).filter((name) => !page.includes(`\`${name}`))).toEqual([]);
});

it("runs the page's example", async () => {
  const program = `${samplesOf(PAGE)[0].code}
    import { createAgent, memoryStore, query } from 'agentchart';
    import { reply, scriptedModel } from 'agentchart/testing';
    import { createActor } from 'xstate';
    const { client } = scriptedModel([reply('Hi', { usage: { output_tokens: 7 } })]);
    const actor = createActor(createAgent({ model: 'm', client, store: memoryStore() }), { input: { sessionId: 's' } });
    await Array.fromAsync(query(actor.start(), 'Hello'));
    await bill(actor, (key, tokens) => console.log(key + ' ' + tokens));`;
  const args = ['--conditions=agentchart-source', '--input-type=module-typescript', '-e', program];
  expect((await promisify(execFile)(process.execPath, args)).stdout).toBe('s/0 7\n');
});

it('reads a run that two actors shared as one, with the messages and answers that they announced', async () => {
  const store = memoryStore();
  const usage = { output_tokens: 5 };
  const { client } = scriptedModel([reply(['Saving.', toolUse('save')], { usage }), reply('Saved.', { usage })]);
  const save = defineTool({ name: 'save', description: 'Saves', inputSchema: { type: 'object' }, run: () => 'ok' });
  const agent = createAgent({ model: 'm', client, store, tools: [save], canUseTool: () => 'ask' });
  const live = [];
  async function attend(prompt, answer) {
    const actor = createActor(agent, { input: { sessionId: 's' } }).start();
    for await (const event of query(actor, prompt)) {
      live.push(event);
      if (event.type === 'approval_request') actor.send(answer(event));
    }
    return integration.loadJournal(store, 's');
  }

  const paused = await attend('Save it', () => ({ type: 'close' }));
  expect(paused.runs).toMatchObject([{ hasEnded: false }]);
  expect(paused.pendingApprovals).toMatchObject([{ name: 'save' }]);

  const { runs } = await attend(undefined, ({ toolUseId }) => ({ type: 'approve', toolUseId }));
  const result = { reason: 'completed', text: 'Saved.', turnCount: 2, usage: { output_tokens: 10 } };
  expect(runs).toMatchObject([{ hasEnded: true, prompt: { content: [{ text: 'Save it' }] }, result }]);
  const told = (events) =>
    events.flatMap(({ type, uuid, message, outcome, reason }) =>
      uuid || outcome || reason ? [[type, uuid ?? outcome ?? reason, uuid && message.content]] : [],
    );
  expect(told(runs[0].events)).toEqual(told(live));
});
