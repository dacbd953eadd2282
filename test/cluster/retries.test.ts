import { describe, expect, it, vi } from 'vitest';
import { type AgentCommand, type JournalEntry, loadSession } from '../../src/index.ts';
import { attend } from '../../src/integrations/temporal/attend.ts';
import { pause, type Script, toolUse, unclosed } from '../../src/testing/index.ts';
import { twoServers } from './support/two-servers.ts';
import { lines, never } from './support/watch.ts';

const HANG = [unclosed('Hanging'), pause(never)];
const prompt = (text: string, more = {}): AgentCommand => ({
  type: 'prompt',
  content: text,
  id: text,
  uuid: text,
  ...more,
});

/** Attempts of the activity, run here so that each can be ended at an exact point. */
async function attempts(script: Script) {
  const servers = await twoServers(script);
  const { owner, startActor } = servers;
  const post = async (...commands: AgentCommand[]) => {
    for (const command of commands) await owner.inbox.post('s', command);
  };
  const settled = () =>
    expect.poll(() => servers.sql('SELECT FROM "$schema".commands WHERE done_at IS NULL')).toEqual([]);
  function attempt() {
    const actor = startActor();
    const controller = new AbortController();
    const ended = attend(actor, owner, controller.signal).finally(() => actor.stop());
    ended.catch(() => {});
    return { actor, controller, ended };
  }
  /** The actor stops first, so that nothing is handed over. */
  async function kill({ actor, controller, ended }: ReturnType<typeof attempt>) {
    actor.stop();
    vi.spyOn(actor, 'send').mockReturnValue();
    controller.abort(new Error('Dead'));
    await expect(ended).rejects.toThrow('Dead');
  }
  const watcher = await servers.follow();
  const hanging = () => expect.poll(() => watcher.view.live).toEqual({ kind: 'text', text: 'Hanging' });
  const reasons = () => watcher.results.map(({ reason }) => reason);
  const queue = async () => (await loadSession(owner, 's'))?.queue.map(({ id }) => id);
  return { ...servers, post, settled, attempt, kill, watcher, hanging, reasons, queue };
}

describe('a retried activity', () => {
  it.each([
    { later: [], reasons: ['aborted_streaming'], queue: ['Two'] },
    { later: [prompt('Three')], reasons: ['aborted_streaming', 'completed', 'completed'], queue: [] },
  ])('that gets an abort again neither revives its run nor ends a later one: $reasons', async (expected) => {
    const s = await attempts([HANG, 'Two.', 'Three.']);
    await s.post(prompt('One'), prompt('Two'));
    const first = s.attempt();
    await Promise.all([s.hanging(), s.settled()]);
    vi.spyOn(s.owner.inbox, 'settle').mockRejectedValueOnce(new Error('Dead'));
    await s.post({ type: 'abort' }, ...expected.later);
    await expect(first.ended).rejects.toThrow('Dead');
    await s.attempt().ended;
    await s.expectLevel(s.watcher, expected.reasons.length);
    expect({ later: expected.later, reasons: s.reasons(), queue: await s.queue() }).toEqual(expected);
    expect(s.model.requests).toHaveLength(expected.reasons.length);
  });

  it('ends a run that was aborted while it had no worker, without another request', async () => {
    const s = await attempts([HANG]);
    await s.post(prompt('One'), prompt('Two'));
    const first = s.attempt();
    await Promise.all([s.hanging(), s.settled()]);
    await s.kill(first);
    await s.post({ type: 'abort' });
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 1);
    expect([s.reasons(), await s.queue(), s.model.requests.length]).toEqual([['aborted_streaming'], ['Two'], 1]);
  });

  it.each([
    { commands: [], reasons: ['completed', 'completed'], queue: [] },
    { commands: [{ type: 'abort' as const }], reasons: ['completed'], queue: ['Two'] },
  ])('that finds one run over and the next not begun gives $reasons after $commands', async (expected) => {
    const s = await attempts([HANG, 'Two.']);
    await s.post(prompt('One'), prompt('Two'));
    const first = s.attempt();
    await Promise.all([s.hanging(), s.settled()]);
    await s.kill(first);
    const entries: JournalEntry[] = [
      {
        type: 'replied',
        uuids: ['one'],
        content: [{ type: 'text', text: 'One.' }],
        model: 'm',
        stopReason: 'end_turn',
      },
      { type: 'ended', work: 'done' },
    ];
    await s.owner.append('s', (await s.owner.load('s')).length, { id: 'last', entries });
    await s.post(...expected.commands);
    await s.attempt().ended;
    await s.expectLevel(s.watcher, expected.reasons.length);
    expect({ commands: expected.commands, reasons: s.reasons(), queue: await s.queue() }).toEqual(expected);
  });

  it('completes an interrupt that was still waiting for a tool', async () => {
    const s = await attempts([[toolUse('stuck')], 'Two.']);
    await s.post(prompt('One'));
    const first = s.attempt();
    await expect.poll(async () => JSON.stringify(await s.owner.load('s'))).toContain('"started"');
    await s.post(prompt('Two', { delivery: 'interrupt' }));
    await s.settled();
    await s.kill(first);
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 2);
    expect(s.reasons()).toEqual(['aborted_tools', 'completed']);
    expect(lines(s.watcher.view)).toEqual(['> One', 'stuck: error', '> Two', 'Two.']);
  });

  it('goes on with a cancelled run that the host had continued', async () => {
    const s = await attempts([HANG, 'One.']);
    await s.post(prompt('One'), { type: 'abort' }, { type: 'continue' });
    const first = s.attempt();
    await Promise.all([s.hanging(), s.settled()]);
    await s.kill(first);
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 2);
    expect(s.reasons()).toEqual(['aborted_streaming', 'completed']);
  });

  it('finishes a run that the store had failed, and followers see no failure', async () => {
    const s = await attempts((_, { index }) => {
      if (index === 0) vi.spyOn(s.owner, 'append').mockRejectedValueOnce(new Error('Disk full'));
      return `Reply ${index}.`;
    });
    await s.post(prompt('One'));
    await expect(s.attempt().ended).rejects.toThrow('Disk full');
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 1);
    expect([s.reasons(), lines(s.watcher.view)]).toEqual([['completed'], ['> One', 'Reply 1.']]);
  });
});
