/** @jsxImportSource preact */
import { computed } from '@preact/signals';
import type { VNode } from 'preact';
import { isTimed, type LaneRow, type LineRow } from '../rows.ts';
import { pick } from './address.ts';
import { listing } from './connection.ts';
import {
  cacheShare,
  count,
  counted,
  duration,
  exactTime,
  inOrder,
  money,
  promptTokens,
  roughly,
  timeTaken,
  toneOf,
} from './format.ts';
import { hasRows, head, moment, pickRow, session } from './session.ts';

interface Finding {
  text: string;
  tone: string;
  /** Each click goes to the next of these. */
  rows: (LaneRow | LineRow)[];
}

const SLOWEST_KEPT = 10;

/** What a reader comes to find out about a session. */
const findings = computed((): Finding[] => {
  const { lanes, lines, end } = session.value;
  const calls = lanes.filter(({ of, isRetracted }) => of === 'call' && !isRetracted);
  const failed = lanes.filter(({ error }) => error);
  const retracted = lines.filter(({ isRetracted }) => isRetracted);
  const undone = calls.filter(({ outcome = 'done' }) => outcome !== 'done');
  const lost = lanes.filter(({ lostCache }) => lostCache);
  const slowest = calls
    .filter(({ at }) => isTimed(at))
    .map((lane) => ({ lane, ms: timeTaken(lane, end) }))
    .filter(({ ms }) => ms > 0)
    .sort((a, b) => b.ms - a.ms)
    .slice(0, SLOWEST_KEPT);
  return [
    { text: counted(failed.length, 'failed request'), tone: 'bad', rows: failed },
    { text: `${counted(undone.length, 'call')} not done`, tone: 'bad', rows: undone },
    { text: `${count(retracted.length)} taken back`, tone: 'notice', rows: retracted },
    { text: `cache lost ${lost.length === 1 ? 'once' : `${count(lost.length)} times`}`, tone: 'notice', rows: lost },
    {
      text: `slowest call: ${slowest[0]?.lane.label}, ${duration(slowest[0]?.ms ?? 0)}`,
      tone: 'plain',
      rows: slowest.map(({ lane }) => lane),
    },
  ].filter(({ rows }) => rows.length > 0);
});

function FindingButton({ text, tone, rows }: Finding): VNode {
  const at = rows.findIndex(({ id }) => id === moment.value.row?.id);
  const next = rows[(at + 1) % rows.length];
  return (
    <button class={`chip ${tone}`} aria-pressed={at >= 0} onClick={() => next && pickRow(next)}>
      {inOrder(text)}
      {at >= 0 && rows.length > 1 && (
        <small>
          {' '}
          {at + 1}/{rows.length}
        </small>
      )}
    </button>
  );
}

function Totals(): VNode {
  const cost = head.value?.cost;
  const { lanes } = session.value;
  const calls = lanes.filter(({ of }) => of === 'call').length;
  const requests = lanes.filter(({ of }) => of !== 'call' && of !== 'wait').length;
  return (
    <span id="totals">
      {cost && <b title={cost.isEstimate ? 'At list prices, with sub-agents' : 'With sub-agents'}>{money(cost)}</b>}
      {hasRows.value && <span>{counted(requests, 'request')}</span>}
      {hasRows.value && <span>{counted(calls, 'call')}</span>}
      {cost && (
        <span>
          {roughly(promptTokens(cost))} in, {roughly(cost.output_tokens)} out
        </span>
      )}
      {cost && <span>{cacheShare(cost)} cached</span>}
    </span>
  );
}

export function Overview(): VNode {
  const { session: picked } = pick.value;
  if (!head.value) {
    const none = picked === undefined ? 'No session yet.' : `There is no session “${picked}” here.`;
    return (
      <section id="overview">
        <p class="empty">{listing.value ? none : 'Reading…'}</p>
      </section>
    );
  }
  const { id, title, state, problem, parent } = head.value;
  const { at } = moment.value;
  return (
    <section id="overview">
      <div>
        {parent !== undefined && <button onClick={() => (pick.value = { session: parent })}>↑ Parent</button>}
        <h2 title={id}>{inOrder(title || id)}</h2>
        <span class={`state-of ${toneOf(state)}`}>{state}</span>
        <Totals />
      </div>
      <div>
        {problem && (
          <span class="bad" role="alert">
            {problem}
          </span>
        )}
        {findings.value.map((finding) => (
          <FindingButton {...finding} />
        ))}
        <code title="The session's id">{id}</code>
        {at < Infinity && (
          <button id="present" onClick={() => (pick.value = { session: id })}>
            {isTimed(at) && moment.value.row && `At ${exactTime(at)}. `}Back to the present
          </button>
        )}
      </div>
    </section>
  );
}
