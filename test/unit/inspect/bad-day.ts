import { setTimeout as sleep } from 'node:timers/promises';
import { agentTool, createAgent, defineTool } from 'agentchart';
import { faults, reply, scriptedModel, thinking, toolUse, unclosed } from 'agentchart/testing';
import { createActor, toPromise } from 'xstate';
import { finish } from './story.ts';

export const WRONG_GUESS = 'The refund probably failed at the bank.';
export const REQUEST_ID = 'req_011CTr4kPz';

export const tool = (name, run, more = {}) =>
  defineTool({ name, description: name, inputSchema: { type: 'object' }, effect: 'read', run, ...more });

/** Two runs in which most things go wrong: a cut, overloads, a denial, a failure, a timeout, a lost cache and a 401. */
export async function badDay({ store, inspect, sessionId = 'bad-day', paceMs = 0 }) {
  const paced = { paceMs };
  const overloaded = faults.status(529, 'overloaded_error', 'Overloaded', { headers: { 'request-id': REQUEST_ID } });
  const { client } = scriptedModel(
    [
      faults.cut([WRONG_GUESS, toolUse('find_order', { id: 1041 }), unclosed('Let me also')], paced),
      [toolUse('find_order', { id: 1042 }), toolUse('search_logs', { query: 'refund 1042', days: 7 })],
      reply(
        [thinking('The bank was never asked.'), toolUse('ask_billing', { prompt: 'Was 1042 charged twice?' })],
        paced,
      ),
      overloaded,
      overloaded,
      overloaded,
      reply([toolUse('refund', { id: 1042 }), toolUse('ping_bank', {}), toolUse('read_ledger', {})], paced),
      reply('Order 1042 was charged twice. The refund needs approval, which was denied.', paced),
      faults.status(401, 'authentication_error', 'invalid x-api-key', { headers: { 'request-id': 'req_denied' } }),
    ],
    { simulateCache: true },
  );
  const billing = createAgent({
    model: 'claude-sonnet-5-6',
    client: scriptedModel([reply('Yes, on 3 and on 4 January.', paced)]).client,
  });
  const agent = createAgent({
    model: 'claude-opus-5-6',
    fallbackModel: 'claude-sonnet-5-6',
    system: 'You answer questions about orders. '.repeat(800),
    client,
    store,
    retryDelayMs: 1 + 4 * paceMs,
    canUseTool: ({ name }) => (name === 'refund' ? 'ask' : 'allow'),
    tools: [
      tool('find_order', ({ id }) => ({ id, total: 89.9, status: 'paid', charges: ['ch_1', 'ch_2'] })),
      tool('search_logs', () => sleep(400, `${'POST /refunds 1042 skipped: no approval\n'.repeat(200)}The last line`)),
      tool('refund', () => 'Refunded', { effect: 'write' }),
      tool('ping_bank', (_, { signal }) => sleep(60_000, '', { signal }), { timeoutMs: 20 }),
      tool('read_ledger', () => Promise.reject(new Error('The ledger is locked.'))),
      agentTool({ name: 'ask_billing', description: 'Asks billing', agent: billing }),
    ],
  });
  const actor = createActor(agent, { inspect, input: { sessionId } }).start();
  actor.on('approval_request', ({ toolUseId }) =>
    setTimeout(() => actor.send({ type: 'deny', toolUseId }), 10 * paceMs),
  );
  const results = [await finish(actor, 'Why was order 1042 not refunded?'), await finish(actor, 'Try it again')];
  actor.send({ type: 'close' });
  await toPromise(actor);
  return results;
}
