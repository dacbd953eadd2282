import { expect, vi } from 'vitest';
import { type AgentCommand, type JournalEntry, loadSession } from '../../../src/index.ts';
import { attend } from '../../../src/integrations/temporal/attend.ts';
import { pause, type Script, unclosed } from '../../../src/testing/index.ts';
import { twoServers } from './two-servers.ts';
import { never } from './watch.ts';

export const HANG = [unclosed('Hanging'), pause(never)];
export const prompt = (text: string, more = {}): AgentCommand => ({
  type: 'prompt',
  content: text,
  id: text,
  uuid: text,
  ...more,
});

/** Attempts of the activity, run here so that each can be ended at an exact point. */
export async function attempts(script: Script, agentOptions = {}) {
  const servers = await twoServers(script, {}, agentOptions);
  const { owner, startActor } = servers;
  const post = async (...commands: AgentCommand[]) => {
    await owner.inbox.post({ sessionId: 's' }, commands);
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
  const settle = owner.inbox.settle.bind(owner.inbox);
  /** `before` runs ahead of each settling, and ends the attempt there if it throws. */
  const onSettle = (before: (types: string[]) => unknown) =>
    vi.spyOn(owner.inbox, 'settle').mockImplementation(async (...args) => {
      await before(args[2].map(({ command }) => command.type));
      return settle(...args);
    });
  const stored = (text: string) => expect.poll(async () => JSON.stringify(await owner.load('s'))).toContain(text);
  const watcher = await servers.follow();
  const hanging = () => expect.poll(() => watcher.view.live).toEqual({ kind: 'text', text: 'Hanging' });
  /** An attempt that has taken all commands and is in mid-stream. */
  async function hangs() {
    const started = attempt();
    await Promise.all([hanging(), settled()]);
    return started;
  }
  const append = async (...entries: JournalEntry[]) =>
    owner.append('s', (await owner.load('s')).length, { id: 'last', entries });
  const reasons = () => watcher.results.map(({ reason }) => reason);
  const queue = async () => (await loadSession(owner, 's'))?.queue.map(({ id }) => id);
  return { ...servers, post, settled, attempt, kill, onSettle, stored, watcher, hangs, append, reasons, queue };
}
