import { expect, test } from 'vitest';
import { brokenEventRules, thinking, toolUse } from '../../../src/testing/index.ts';
import { worldsOf } from './world.ts';

const PROMPTS = ['first', 'second'];
const WRITES = ['send', 'pay', 'log'];

/** The model never repeats a call that the history holds, so a repeated write can only be the loop's. */
function script({ messages }) {
  const blocks = messages.flatMap(({ content }) => content);
  const has = (word) => blocks.some(({ name, text }) => name === word || text === word);
  if (!has('send')) return [thinking('Plan'), toolUse('look'), toolUse('send'), toolUse('put'), toolUse('pay')];
  return has('second') && !has('log') ? [toolUse('log')] : 'Done';
}

const { inWorld, killAtEachStep } = worldsOf('child.ts', script, { prompts: PROMPTS });

const promptsOf = (messages) =>
  messages.flatMap(({ content }) => content.flatMap(({ text }) => (PROMPTS.includes(text) ? text : [])));

async function expectRecovery({ host, model, effects, stored }, killed) {
  const before = await stored();
  const sent = new Set(model.requests.flatMap(({ messages }) => promptsOf(messages)));
  expect(promptsOf(before?.messages ?? [])).toEqual(expect.arrayContaining([...sent]));
  // Only a prompt that never reached the disk is the host's to send again.
  const known = promptsOf([...(before?.messages ?? []), ...(before?.queue ?? [])]);
  const resumed = await host({ prompts: PROMPTS.filter((prompt) => !known.includes(prompt)) });
  expect(resumed.exit).toBe(0);
  expect(new Set(resumed.reasons)).toEqual(new Set(['completed']));
  expect(model.rejected).toEqual([]);
  for (const runId of new Set(resumed.events.map((event) => event.runId))) {
    const events = resumed.events.filter((event) => event.runId === runId);
    expect(brokenEventRules(events, { resumed: true })).toEqual([]);
  }

  const after = await stored();
  expect(after).toMatchObject({ unfinished: false, queue: [], pendingApprovals: [] });
  expect(promptsOf(after.messages)).toEqual(PROMPTS);
  const done = await effects();
  const blocks = after.messages.flatMap(({ content }) => content);
  const resultOf = (tool) => blocks.find((block) => block.tool_use_id === blocks.find(({ name }) => name === tool).id);
  for (const name of ['look', 'put']) expect([done.includes(name), resultOf(name).content]).toEqual([true, 'ok']);
  for (const name of WRITES) {
    const isUnknown = resultOf(name).content !== 'ok';
    if (isUnknown) expect(resultOf(name).content).toMatch(/^Outcome unknown/);
    const times = !isUnknown || killed.steps.includes(`after the effect of ${name}`) ? 1 : 0;
    expect(
      done.filter((effect) => effect === name),
      name,
    ).toHaveLength(times);
  }
}

test('kill -9 at any step repeats no write, loses no prompt and leads to no rejected request', {
  timeout: 300_000,
}, async () => {
  const killedAt = await killAtEachStep(expectRecovery);
  const inTools = ['look', 'put', ...WRITES].flatMap((name) => [
    `before the effect of ${name}`,
    `after the effect of ${name}`,
  ]);
  expect(killedAt).toEqual(expect.arrayContaining([...inTools, 'at assistant', 'at approval_request']));
});

test('of two processes that start one session, the loser fails before it sends a request or runs a tool', async () => {
  await inWorld(async ({ host, model, effects, stored }) => {
    const racers = await Promise.all([
      host({ prompts: ['first'], waitsFor: 'rival' }),
      host({ prompts: ['rival'], waitsFor: 'first' }),
    ]);
    expectOneLoser(racers);
    expect(await effects()).toEqual(['look', 'send', 'put', 'pay']);
    expect([model.requests.length, (await stored()).unfinished]).toEqual([2, false]);
  });
});

test('of two processes that resume one crashed session, the loser runs no tool', async () => {
  const { steps } = await inWorld(({ host }) => host({ prompts: ['first'] }));
  await inWorld(async ({ host, effects }) => {
    await host({ prompts: ['first'], killAt: steps.indexOf('at approval_request') + 1 });
    const racers = await Promise.all([
      host({ prompts: ['first'], waitsFor: 'rival' }),
      host({ prompts: ['rival'], waitsFor: 'first' }),
    ]);
    expectOneLoser(racers);
    expect((await effects()).filter((name) => name === 'pay')).toHaveLength(1);
  });
});

function expectOneLoser(racers) {
  const losers = racers.filter(({ reasons }) => reasons.includes('error'));
  expect(losers).toHaveLength(1);
  expect(losers[0].events.at(-1).error).toMatchObject({ kind: 'store', code: 'conflict' });
  expect(losers[0].steps.filter((step) => step.includes('effect'))).toEqual([]);
  expect(racers.map(({ exit }) => exit)).toEqual([0, 0]);
}
