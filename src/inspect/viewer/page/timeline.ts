import type { LaneRow } from '../rows.ts';
import { byId, element, seconds, showList } from './dom.ts';

const drawn = new WeakMap<LaneRow, { lane: HTMLElement; bars: HTMLElement[] }>();

function draw(row: LaneRow): { lane: HTMLElement; bars: HTMLElement[] } {
  const bars = row.segments.map(({ name }) => {
    const bar = element('i', 'bar');
    bar.dataset.name = bar.title = name;
    return bar;
  });
  const label = element('span', 'label', row.label);
  label.title = row.label;
  const outcome = element('span', 'outcome', row.outcome ?? '');
  outcome.title = row.outcome ?? '';
  return { lane: element('li', row.of, label, element('span', 'track', ...bars), outcome), bars };
}

/** Draws the lanes of one run on one scale. */
export function showTimeline(lanes: readonly LaneRow[], retracted: ReadonlySet<string | undefined>, now: number): void {
  const start = lanes[0]?.segments[0]?.from ?? now;
  const length = Math.max(1, ...lanes.map(({ endedAt = now }) => endedAt - start));
  const share = (ms: number): string => `${(100 * ms) / length}%`;
  const items = lanes.map((row) => {
    const { lane, bars } = drawn.get(row) ?? draw(row);
    drawn.set(row, { lane, bars });
    for (const [at, { from }] of row.segments.entries()) {
      const to = row.segments[at + 1]?.from ?? row.endedAt ?? now;
      Object.assign(bars[at]?.style ?? {}, { left: share(from - start), width: share(to - from) });
    }
    lane.classList.toggle('retracted', retracted.has(row.subject));
    return lane;
  });
  showList(byId('timeline'), items);
  byId('axis').replaceChildren(
    ...(lanes.length > 0 ? [0, 0.5, 1] : []).map((at) => element('span', '', seconds(at * length))),
  );
}
