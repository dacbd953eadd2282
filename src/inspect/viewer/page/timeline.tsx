/** @jsxImportSource preact */
import { computed, type ReadonlySignal } from '@preact/signals';
import type { VNode } from 'preact';
import { isTimed, type LaneRow, type RunRow } from '../rows.ts';
import { ACTIVITY_NAMES } from './activities.ts';
import { pick } from './address.ts';
import { now, status } from './connection.ts';
import { cacheShare, duration, inOrder, money, spansOf, timeOfDay, timeTaken, toneOf } from './format.ts';
import { classes, LongList, placed, type Viewport } from './long-list.tsx';
import { head, inRun, moment, pickRow, pickRun, session, shownId } from './session.ts';

const LANE_PX = 22;
/** A shorter axis would say the same at each tick. */
const SHORTEST_SCALE_MS = 2;

const lanes = computed(() => inRun(session.value.lanes, moment.value));

/** How far an open lane reaches: to the present only while something can still end it. */
export const present: ReadonlySignal<number> = computed(() => {
  const { end } = session.value;
  const goesOn = status.value === 'connected' && ['running', 'waiting'].includes(head.value?.state ?? '');
  return goesOn && isTimed(end) && lanes.value.some(({ endedAt }) => endedAt === undefined) ? now.value : end;
});

/** The scale fits the lanes in sight, so that a run of thousands still shows each. */
function scaleOf({ first, end }: Viewport): { start: number; length: number } {
  const visible = lanes.value.slice(first, end);
  const start = visible[0]?.at ?? 0;
  const longest = Math.max(...visible.map(({ endedAt = present.value }) => endedAt - start));
  return { start, length: isTimed(start) ? Math.max(SHORTEST_SCALE_MS, longest) : longest };
}

function Axis(viewport: Viewport): VNode {
  const { start, length } = scaleOf(viewport);
  const offset = start - (lanes.value[0]?.at ?? 0);
  const ticks = [duration(offset), `+${duration(length / 2)}`, `+${duration(length)}`];
  return (
    <div id="axis" class="lane" style={{ width: `${viewport.width}px` }}>
      <span />
      <span class="ticks">
        {isTimed(start) ? ticks.map((tick) => <span>{tick}</span>) : start > 0 && 'no times were stored'}
      </span>
      <span class="figure">time</span>
      <span class="figure wide">cache</span>
      <span class="figure wide">cost</span>
      <span>outcome</span>
    </div>
  );
}

function Lane({
  lane,
  place,
  viewport,
}: {
  lane: LaneRow;
  place: { top: number; height: number };
  viewport: Viewport;
}): VNode {
  const { start, length } = scaleOf(viewport);
  const { at, lane: picked } = moment.value;
  const share = (ms: number): string => `${(100 * ms) / length}%`;
  const { of, label, cost, segments, lostCache } = lane;
  const outcome = lane.outcome ?? `${segments.at(-1)?.name}…`;
  const hasBegun = of !== 'call' || segments.some(({ name }) => name === 'running');
  const name = inOrder(of === 'summary' || of === 'probe' ? `${of} · ${label}` : label);
  return (
    <li
      class={classes(`lane ${of}`, {
        retracted: lane.isRetracted || lane.error,
        failed: lane.error,
        future: lane.at > at,
      })}
      style={placed(place)}
      aria-current={lane.id === picked?.id}
      onClick={() => pickRow(lane)}
    >
      <span class="label" title={name}>
        {name}
      </span>
      <span class="track">
        {spansOf(lane, present.value).map(({ name, from, to }) => (
          <i
            class="bar"
            data-name={name}
            title={ACTIVITY_NAMES[name]}
            style={{ left: share(from - start), width: share(to - from) }}
          />
        ))}
        {at >= start && at <= start + length && <i class="cursor" style={{ left: share(at - start) }} />}
      </span>
      <span class="figure">{isTimed(lane.at) && hasBegun && duration(timeTaken(lane, present.value))}</span>
      <span class={classes('figure wide', { lost: lostCache })}>{cost && cacheShare(cost)}</span>
      <span class="figure wide">{cost?.costUsd !== undefined && money({ ...cost, isEstimate: false })}</span>
      <span class={`outcome ${lane.outcome ? toneOf(outcome) : 'busy'}`} title={outcome}>
        {outcome}
      </span>
    </li>
  );
}

const nameOfRun = ({ at, title, outcome }: RunRow, index: number): string =>
  [`${index + 1}. ${inOrder(title.slice(0, 48)) || 'no prompt'}`, timeOfDay(at), outcome].filter(Boolean).join(' · ');

const runOptions = computed(() =>
  session.value.runs.map((run, at) => <option value={run.id}>{nameOfRun(run, at)}</option>),
);

export function Timeline(): VNode {
  const { runs } = session.value;
  const { run, row, lane, at } = moment.value;
  return (
    <section id="lanes">
      <div class="heading">
        <h2>Timeline</h2>
        {run && (
          <span>
            run {runs.indexOf(run) + 1} of {runs.length}
          </span>
        )}
        <select
          aria-label="Run"
          value={pick.value.run ?? ''}
          onChange={({ currentTarget }) => pickRun(Number(currentTarget.value) || undefined)}
        >
          <option value="">Pick a run</option>
          {runOptions.value}
        </select>
      </div>
      <LongList
        id="timeline"
        label="Requests and calls"
        items={lanes.value}
        heightOf={() => LANE_PX}
        focus={lane ?? (row && (lanes.value.findLast((other) => other.at <= at) ?? lanes.value[0]))}
        subject={`${shownId.value} ${run?.id}`}
        empty="Requests and tool calls appear here."
        heading={Axis}
      >
        {(item, place, viewport) => <Lane key={item.id} lane={item} place={place} viewport={viewport} />}
      </LongList>
    </section>
  );
}
