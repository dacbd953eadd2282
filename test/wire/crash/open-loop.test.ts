import { expect, test } from 'vitest';
import { brokenEventRules, toolUse } from '../../../src/testing/index.ts';
import { ofType } from '../../support/session.ts';
import { worldsOf } from './world.ts';

const call = (name, input = {}) => toolUse(name, input, { id: name });

/** The model never repeats a call, and gives the secret away until a review has told it not to. */
function script({ messages }) {
  const history = JSON.stringify(messages);
  if (!history.includes('tool_use')) return [call('plan'), call('ask'), call('pay', { amount: 9 }), call('build')];
  if (history.includes('running in the background') && !history.includes('late_outcome')) return 'Waiting';
  return JSON.stringify({ say: history.includes('Keep it out') ? 'Fine' : 'Secret' });
}

const { killAtEachStep } = worldsOf('open-child.ts', script, { life: 1, sendsNote: true });

const count = (value, text) => JSON.stringify(value).split(text).length - 1;

async function expectRecovery({ host, model, effects, stored, entries }, killed) {
  const before = await entries();
  const lifeOf = (id) => (ofType(before, 'answered').some(({ toolUseId }) => toolUseId === id) ? 1 : 2);
  const resumed = await host({ life: 2, sendsNote: count(before, 'A VIP') === 0 });
  expect([resumed.exit, model.rejected]).toEqual([0, []]);
  expect(resumed.results).toMatchObject([{ reason: 'completed', output: { say: 'Fine' } }]);
  if (resumed.events.length > 0) expect(brokenEventRules(resumed.events, { resumed: true })).toEqual([]);

  const after = await stored();
  expect(after).toMatchObject({ unfinished: false, queue: [], pendingApprovals: [], pendingRequests: [] });
  expect(ofType(await entries(), 'ended')).toMatchObject([{ output: { say: 'Fine' } }]);
  const last = model.requests.at(-1);
  for (const text of ['A VIP', 'Plans: 0', 'Plans: 1', 'Be terse.', 'Keep it out', `Order ${lifeOf('ask')}`]) {
    expect(count(last, text), text).toBe(1);
  }
  expect(count([last, after.transcript], 'Secret')).toBe(0);

  // An answer that was stored is not asked for again, and one that had an effect was stored.
  const askedAgain = resumed.events.filter(({ type }) => type.endsWith('_request')).map(({ toolUseId }) => toolUseId);
  expect(askedAgain.toSorted()).toEqual(['ask', 'pay'].filter((id) => lifeOf(id) === 2));
  if (killed.steps.includes('before the effect of pay')) expect(lifeOf('pay')).toBe(1);

  const done = await effects();
  const state = { plan: ['planned'] };
  for (const [name, update] of Object.entries({ pay: lifeOf('pay'), build: 'built' })) {
    const { content } = after.transcript
      .flatMap(({ message }) => message.content)
      .findLast((b) => b.tool_use_id === name);
    const isKnown = count(last, `${name} is done`) === 1;
    if (isKnown) state[name] = [update];
    else expect(content).toMatch(/^Outcome unknown/);
    const times = isKnown || killed.steps.includes(`after the effect of ${name}`) ? 1 : 0;
    expect(count(done, name), name).toBe(times);
  }
  expect(after.state).toEqual(state);
}

test('kill -9 at any step of a run with every open point loses no answer, state update or note, and repeats no write', {
  timeout: 300_000,
}, async () => {
  const killedAt = (await killAtEachStep(expectRecovery)).join('\n');
  for (const type of [
    'directed',
    'asked',
    'answered',
    'settled',
    'posted',
    'relayed',
    'proposed',
    'returned',
    'ended',
  ]) {
    for (const when of ['before', 'after']) expect(killedAt).toMatch(new RegExp(`^${when} appending .*${type}`, 'm'));
  }
  for (const name of ['plan', 'pay', 'build']) expect(killedAt).toContain(`after the effect of ${name}`);
});
