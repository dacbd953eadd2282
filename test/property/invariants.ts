import { expect, vi } from 'vitest';
import { resultText } from '../../machines/messages/results.ts';
import { getMessages, getQueue, getUsage, loadSession, viewOf } from '../../src/index.ts';
import { transcriptOf } from '../../src/stores/load-session.ts';
import { brokenEventRules } from '../../src/testing/index.ts';
import { serve } from '../support/loopback.ts';
import { Play, SESSION } from './play.ts';

const blocksOf = (messages) => messages.flatMap(({ content }) => content);
const eventsOf = (play) => [...play.runs.values()].flatMap(({ events }) => events);
const promptsIn = (messages) => blocksOf(messages).flatMap(({ text }) => (/^prompt-\d+\.$/.test(text) ? text : []));

function expectSoundRuns(play) {
  for (const { events, ...options } of play.runs.values()) expect(brokenEventRules(events, options)).toEqual([]);
  expect(play.model.rejected.find((rule) => !rule.startsWith('prompt is too long'))).toBeUndefined();
  expect(eventsOf(play).filter(({ error }) => error?.kind === 'internal')).toEqual([]);
  expect(play.result).toMatchObject({ reason: 'completed', text: 'Done' });
}

function expectSoundEffects(play, messages) {
  const blocks = blocksOf(messages);
  const discarded = blocksOf(
    eventsOf(play).flatMap((event) => (event.type === 'tombstone' ? event.message.message : [])),
  );
  for (const { serial, effect, policy, toolUseId } of play.toolRuns) {
    expect(['deny', 'throws', 'refuse', 'badEdit'], 'a refused call ran').not.toContain(policy);
    if (effect === 'read') continue;
    expect(
      discarded.map(({ input }) => input?.serial),
      'a discarded call wrote',
    ).not.toContain(serial);
    const result = blocks.findLast(
      (block, at) =>
        block.tool_use_id === toolUseId &&
        blocks.slice(0, at).findLast(({ id }) => id === toolUseId).input.serial === serial,
    );
    expect(resultText(result.content), 'the result denies a write').not.toMatch(/did not run|changed nothing|^Never/);
    if (effect === 'write')
      expect(
        play.toolRuns.filter((run) => run.serial === serial),
        'a write ran twice',
      ).toHaveLength(1);
  }
}

/** Blank text is shown but never stored, and progress is no part of the history. */
const shown = ({ messages }) =>
  messages.filter(({ kind, text }) => kind !== 'text' || text.trim()).map((item) => ({ ...item, progress: undefined }));

async function expectSoundSession(play) {
  const snapshot = play.actor.getSnapshot();
  const stored = await loadSession(play.disk, SESSION);
  const events = eventsOf(play);
  const gone = new Set(events.map(({ type, message }) => type === 'tombstone' && message.uuid));
  const standing = events.filter(({ uuid }) => !gone.has(uuid));
  const said = stored?.transcript ?? transcriptOf({ seed: [], runs: [{ events: standing }] });
  const messages = said.map(({ message }) => message);
  expectSoundRuns(play);
  expectSoundEffects(play, messages);
  expect(promptsIn(messages).sort()).toEqual(play.prompts.map(({ id }) => id).sort());
  expect(play.tooEarly, 'acted before it was stored').toEqual([]);
  expect(shown(play.view)).toEqual(shown(viewOf(said)));
  expect(play.view).toMatchObject({ live: undefined, approvals: [], runId: undefined });
  expect([getQueue(snapshot), Object.keys(snapshot.children)]).toEqual([[], ['session']]);
  await vi.waitFor(() => expect(play.model.open).toBe(0), { interval: 1, timeout: 5000 });
  if (play.store) expect([stored.messages, stored.usage]).toEqual([getMessages(snapshot), getUsage(snapshot)]);
}

/** Plays the scenario and checks every rule. With `connect`, the model is served on loopback. */
export async function holds(given, connect) {
  const play = new Play(given);
  const server = connect && (await serve(play.model));
  try {
    await play.run(connect?.(server));
    await expectSoundSession(play);
  } catch (error) {
    const found = error.showDiff ? `\n${JSON.stringify(error.actual)?.slice(0, 2000)}` : '';
    throw new Error(`${error.message}${found}\n\n${play.log.join('\n')}`, { cause: error });
  } finally {
    play.actor.stop();
    await server?.close();
  }
}
