import { filter } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { toUIResponse } from '../../src/integrations/ui/index.ts';
import { pause, toolUse, unclosed } from '../../src/testing/index.ts';
import { LISTENERS, twoServers } from './support/two-servers.ts';
import { never } from './support/watch.ts';

const chunksOf = async (response: Response): Promise<{ type: string; delta?: string }[]> =>
  [...(await response.text()).matchAll(/^data: (\{.*)$/gm)].map(([, json = '']) => JSON.parse(json));

const textIn = (chunks: { delta?: string }[]) => chunks.map(({ delta }) => delta).join('');

describe('a UI response from another server', () => {
  it('is one message across the death of an actor, takes back what was lost, and stops listening at its end', async () => {
    const { open, other, follow, sql } = await twoServers([['Lost.', unclosed('Lo'), pause(never)], 'Kept.']);
    const early = chunksOf(toUIResponse((await other.follow('s')).events));
    const watcher = await follow();
    const { actor } = await open();
    actor.send({ type: 'prompt', content: 'Go', uuid: 'go' });
    await expect.poll(() => watcher.view.live).toEqual({ kind: 'text', text: 'Lo' });
    watcher.stop();
    actor.stop();
    const late = chunksOf(toUIResponse((await other.follow('s')).events));
    (await open()).actor.send({ type: 'continue' });
    for (const chunks of await Promise.all([early, late])) {
      expect(chunks.filter(({ type }) => type === 'start')).toMatchObject([{ type: 'start', messageId: 'reply-go' }]);
      expect(textIn(chunks.slice(chunks.findLastIndex(({ type }) => type === 'reset-step')))).toBe('Kept.');
      expect(chunks.at(-1)).toMatchObject({ type: 'finish', finishReason: 'stop' });
    }
    await expect.poll(() => sql(`SELECT pid ${LISTENERS}`)).toEqual([]);
  });

  it('ends at an open approval, and goes past one that is left out because its answer is on its way', async () => {
    const { open, other } = await twoServers([[toolUse('guarded', {}, { id: 'call' })], 'Done.']);
    const asking = chunksOf(toUIResponse((await other.follow('s')).events));
    const { actor } = await open();
    actor.send({ type: 'prompt', content: 'Go' });
    expect((await asking).at(-1)).toMatchObject({ finishReason: 'tool-calls' });
    const { events } = await other.follow('s');
    const rest = events.pipe(filter((event) => event.type !== 'approval_request' || event.toolUseId !== 'call'));
    const answered = chunksOf(toUIResponse(rest));
    expect((await chunksOf(toUIResponse(events))).at(-1)).toMatchObject({ finishReason: 'tool-calls' });
    actor.send({ type: 'approve', toolUseId: 'call' });
    expect((await answered).map(({ type }) => type)).toContain('tool-output-available');
    expect(textIn(await answered)).toBe('Done.');
  });

  it('ends with an error when the result of a failed run is rebuilt from the journal', async () => {
    const { open, owner, other, model } = await twoServers([[pause(never)]]);
    const chunks = chunksOf(toUIResponse((await other.follow('s')).events));
    const { actor } = await open();
    actor.send({ type: 'prompt', content: 'Go' });
    await expect.poll(() => model.requests).toHaveLength(1);
    actor.stop();
    await owner.append('s', (await owner.load('s')).length, {
      id: 'last',
      entries: [{ type: 'ended', work: 'cancelled', reason: 'error' }],
    });
    await open();
    expect((await chunks).at(-1)).toMatchObject({ type: 'error' });
  });
});
