import { describe, expect, it, vi } from 'vitest';
import { waitFor } from 'xstate';
import { type JournalEntry, loadSession } from '../../src/index.ts';
import { faults, pause, toolUse } from '../../src/testing/index.ts';
import { attempts, HANG, prompt } from './support/attempts.ts';
import { gate, lines } from './support/watch.ts';

const FORBIDDEN = faults.status(403, 'permission_error', 'No');

describe('a retried activity', () => {
  it.each([
    { later: [], reasons: ['aborted_streaming'], queue: ['Two'] },
    { later: [prompt('Three')], reasons: ['aborted_streaming', 'completed', 'completed'], queue: [] },
  ])('that gets an abort again neither revives its run nor ends a later one: $reasons', async (expected) => {
    const s = await attempts([HANG, 'Two.', 'Three.']);
    await s.post(prompt('One'), prompt('Two'));
    const first = await s.hangs();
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
    await s.kill(await s.hangs());
    await s.post({ type: 'abort' });
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 1);
    expect([s.reasons(), await s.queue(), s.model.requests.length]).toEqual([['aborted_streaming'], ['Two'], 1]);
  });

  it.each([
    { commands: [], reasons: ['completed', 'completed'], queue: [] },
    { commands: [{ type: 'abort' as const }], reasons: ['completed'], queue: ['Two'] },
    { commands: [{ type: 'withdraw' as const, uuid: 'Two' }], reasons: ['completed'], queue: [] },
  ])('that finds one run over and the next not begun gives $reasons after $commands', async (expected) => {
    const s = await attempts([HANG, 'Two.']);
    await s.post(prompt('One'), prompt('Two'));
    await s.kill(await s.hangs());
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
    await s.append(...entries);
    await s.post(...expected.commands);
    await s.attempt().ended;
    await s.expectLevel(s.watcher, expected.reasons.length);
    expect({ commands: expected.commands, reasons: s.reasons(), queue: await s.queue() }).toEqual(expected);
  });

  it('completes an interrupt that was still waiting for a tool', async () => {
    const s = await attempts([[toolUse('stuck')], 'Two.']);
    await s.post(prompt('One'));
    const first = s.attempt();
    await s.stored('"started"');
    await s.post(prompt('Two', { delivery: 'interrupt' }));
    await s.settled();
    await s.kill(first);
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 2);
    expect(s.reasons()).toEqual(['aborted_tools', 'completed']);
    expect(lines(s.watcher.view)).toEqual(['> One', 'stuck: error', '> Two', 'Two.']);
  });

  it('does not take an interrupt that came before a run began for an interrupt of that run', async () => {
    const s = await attempts([HANG, [toolUse('guarded', {}, { id: 'call' })], 'Two.', 'Three.']);
    await s.post(prompt('One'));
    await s.kill(await s.hangs());
    await s.post(prompt('Two', { delivery: 'interrupt' }), prompt('Three', { delivery: 'interrupt' }));
    await s.attempt().ended;
    await s.post({ type: 'approve', toolUseId: 'call' });
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 3);
    expect(s.reasons()).toEqual(['aborted_streaming', 'completed', 'completed']);
  });

  it.each([
    { waiting: [], settlings: 0 },
    { waiting: [], settlings: 1 },
    { waiting: ['Two'], settlings: 0 },
    { waiting: ['Two'], settlings: 1 },
  ])('neither repeats a failed run nor starts $waiting, after $settlings settlings', async ({ waiting, settlings }) => {
    const s = await attempts([FORBIDDEN, 'Again.']);
    await s.post(prompt('One'), ...waiting.map((text) => prompt(text)));
    let count = 0;
    const dying = s.onSettle(async () => {
      await s.stored('"ended"');
      if (count++ === settlings) throw new Error('Dead');
    });
    await expect(s.attempt().ended).rejects.toThrow('Dead');
    dying.mockRestore();
    await s.attempt().ended;
    expect([s.model.requests.length, await s.queue()]).toEqual([1, waiting]);
    await s.expectLevel(s.watcher, 1);
    expect(s.reasons()).toEqual(['error']);
  });

  it.each([
    { work: 'cancelled', reason: 'error', queue: ['Two'] },
    { work: 'done', reason: 'refusal', queue: ['Two'] },
    { work: 'cancelled', reason: 'max_turns', queue: [] },
  ] as const)('rebuilds a result with the reason $reason, and holds $queue', async ({ work, reason, queue }) => {
    const s = await attempts([HANG, 'Two.']);
    await s.post(prompt('One'), prompt('Two'));
    await s.kill(await s.hangs());
    await s.append({ type: 'ended', work, reason });
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 2 - queue.length);
    expect([s.reasons()[0], await s.queue()]).toEqual([reason, queue]);
  });

  it('starts a prompt that came after a run had failed', async () => {
    const s = await attempts([HANG, 'Two.']);
    await s.post(prompt('One'));
    await s.kill(await s.hangs());
    const content = [{ type: 'text' as const, text: 'Two' }];
    await s.append(
      { type: 'ended', work: 'cancelled', reason: 'error' },
      { type: 'queued', prompt: { uuid: 'Two', content, delivery: 'queue' } },
    );
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 2);
    expect(s.reasons()).toEqual(['error', 'completed']);
  });

  it('does not bring back a withdrawn prompt', async () => {
    const middle = gate();
    const s = await attempts([[pause(middle.pass), 'One.'], 'Back.']);
    await s.post(prompt('One'), prompt('Gone'), { type: 'withdraw', uuid: 'Gone' });
    const dying = s.onSettle(async (types) => {
      if (!types.includes('withdraw')) return;
      middle.open();
      await s.stored('"ended"');
      throw new Error('Dead');
    });
    await expect(s.attempt().ended).rejects.toThrow('Dead');
    dying.mockRestore();
    await s.attempt().ended;
    expect(s.model.requests).toHaveLength(1);
    await s.expectLevel(s.watcher, 1);
  });

  it('keeps the order of a prompt that was withdrawn and sent again', async () => {
    const s = await attempts([HANG, HANG]);
    await s.post(prompt('One'), prompt('Two'));
    await s.kill(await s.hangs());
    await s.post({ type: 'withdraw', uuid: 'Two' }, prompt('Two'), prompt('Three'), { type: 'abort' });
    const dying = s.onSettle((types) => (types.includes('prompt') ? Promise.reject(new Error('Dead')) : undefined));
    await expect(s.attempt().ended).rejects.toThrow('Dead');
    dying.mockRestore();
    await s.attempt().ended;
    expect(await s.queue()).toEqual(['Two', 'Three']);
  });

  it('goes on with a cancelled run that the host had continued', async () => {
    const s = await attempts([HANG, 'One.']);
    await s.post(prompt('One'), { type: 'abort' }, { type: 'continue' });
    await s.kill(await s.hangs());
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 2);
    expect(s.reasons()).toEqual(['aborted_streaming', 'completed']);
  });

  it.each(
    [0, 1, 2].flatMap((settlings) =>
      [[], ['Two']].flatMap((waiting) => [false, true].map((lostAck) => ({ settlings, waiting, lostAck }))),
    ),
  )(
    'counts a continue once if its worker dies at settling $settlings (stored: $lostAck), with $waiting held',
    async ({ settlings, waiting, lostAck }) => {
      const s = await attempts(() => FORBIDDEN);
      await s.post(prompt('One'), ...waiting.map((text) => prompt(text)));
      await s.attempt().ended;
      await s.post({ type: 'continue' });
      const settle = s.owner.inbox.settle.bind(s.owner.inbox);
      const { actor, ended } = s.attempt();
      let count = 0;
      vi.spyOn(s.owner.inbox, 'settle').mockImplementation(async (...args) => {
        if (count++ !== settlings) return settle(...args);
        await waitFor(actor, (snapshot) => !snapshot.matches('running')).catch(() => {});
        if (lostAck) await settle(...args);
        throw new Error('Dead');
      });
      await expect(ended).rejects.toThrow('Dead');
      await s.attempt().ended;
      await s.attempt().ended;
      expect(s.model.requests).toHaveLength(2);
    },
  );

  it('does not take up a cancelled run when its prompt is sent again', async () => {
    const s = await attempts([HANG, 'Again.']);
    await s.post(prompt('One'));
    const first = await s.hangs();
    await s.post({ type: 'abort' }, prompt('One'));
    await first.ended;
    await s.post(prompt('One'), prompt('One', { uuid: 'other', delivery: 'interrupt' }));
    await s.attempt().ended;
    expect(s.model.requests).toHaveLength(1);
  });

  it('leaves no row of a session that is deleted under its worker, and the id serves a new one', async () => {
    const s = await attempts([HANG, 'Two.']);
    await s.post(prompt('One'));
    const first = await s.hangs();
    const idle = s.startActor();
    await waitFor(idle, (snapshot) => snapshot.matches('idle'));
    await s.owner.delete('s');
    await expect(s.owner.publish(idle)).rejects.toThrow('or deleted');
    for (const table of ['sessions', 'records', 'feeds', 'batches', 'commands'])
      expect(await s.sql(`SELECT * FROM "$schema".${table}`)).toEqual([]);
    await expect(first.ended).rejects.toThrow('or deleted');
    await s.post(prompt('Two'));
    await s.attempt().ended;
    expect((await loadSession(s.owner, 's'))?.messages.map(({ content }) => content)).toMatchObject([
      [{ text: 'Two' }],
      [{ text: 'Two.' }],
    ]);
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
