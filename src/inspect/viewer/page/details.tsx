/** @jsxImportSource preact */
import type { ComponentChildren, VNode } from 'preact';
import { type Cost, isTimed, type LaneRow, type LineRow } from '../rows.ts';
import { ACTIVITY_NAMES } from './activities.ts';
import { pick } from './address.ts';
import { listing } from './connection.ts';
import {
  cacheShare,
  count,
  duration,
  exactTime,
  inOrder,
  money,
  promptTokens,
  spansOf,
  timeTaken,
  toneOf,
} from './format.ts';
import { Marked } from './log.tsx';
import { classes } from './long-list.tsx';
import { moment, session, shownId } from './session.ts';
import { present } from './timeline.tsx';

type Fact = [name: string, value: ComponentChildren];

const KINDS: Record<LaneRow['of'], string> = {
  request: 'Request',
  summary: 'Summary request',
  probe: 'Probe request',
  call: 'Call',
  wait: 'Wait',
};

const CAPTIONS: Record<string, string> = { tool_use: 'input', tool_result: 'result', late_outcome: 'late result' };

function costFacts(cost: Cost): Fact[] {
  const { cache_read_input_tokens: read, cache_creation_input_tokens: written } = cost;
  return [
    ['Tokens', `${count(promptTokens(cost))} in, ${count(cost.output_tokens)} out`],
    ['Cache', `${cacheShare(cost)}: ${count(read)} read, ${count(written)} written`],
    ['Cost', `${money(cost)}${cost.isEstimate && cost.costUsd !== undefined ? ' at list prices' : ''}`],
  ];
}

function timeFacts(lane: LaneRow): Fact[] {
  const waits = Map.groupBy(spansOf(lane, present.value), ({ name }) => name);
  const parts = [...waits].map(
    ([name, spans]) => `${ACTIVITY_NAMES[name]} ${duration(spans.reduce((sum, { from, to }) => sum + to - from, 0))}`,
  );
  return [
    ['Began', exactTime(lane.at)],
    ['Time', `${duration(timeTaken(lane, present.value))}${lane.of === 'call' ? ` (${parts.join(', ')})` : ''}`],
    ['First token', lane.ttftMs !== undefined && duration(lane.ttftMs)],
  ];
}

function factsOf(lane: LaneRow): Fact[] {
  const { outcome = 'open', error, cost, lostCache, toolUseId } = lane;
  const child = listing.value?.heads.find(({ id }) => id === `${shownId.value}/${toolUseId}`);
  const open = (): void => void (pick.value = { session: child?.id });
  return [
    ['Outcome', <span class={lane.outcome && toneOf(outcome)}>{outcome}</span>],
    ['Error', error && [error.status, error.type, error.code].filter(Boolean).join(' ')],
    ['Message', error?.message],
    ['Request id', error?.requestId],
    ...(isTimed(lane.at) ? timeFacts(lane) : []),
    ...(cost ? costFacts(cost) : []),
    ['Cache lost', lostCache && `${count(lostCache.tokens)} tokens: ${lostCache.why}`],
    ['Call id', toolUseId],
    ['Sub-agent', child && <button onClick={open}>Open its session</button>],
  ];
}

/** A call's line begins with its name. JSON is indented only where that loses nothing, as it would of a long number. */
function wholeText({ type, text }: LineRow): string {
  const body = type.endsWith('tool_use') ? text.slice(text.indexOf(' ') + 1) : text;
  try {
    const value: unknown = JSON.parse(body);
    return JSON.stringify(value) === body ? JSON.stringify(value, null, 2) : body;
  } catch {
    return body;
  }
}

export function Details(): VNode | null {
  const { row, lane } = moment.value;
  if (!row) return null;
  // The facts say all that these two lines would.
  const isTold = ({ type }: LineRow): boolean => type === lane?.of || type === 'error' || type === 'cache';
  const lines = session.value.lines.filter((line) => (lane ? line.lane === lane.id && !isTold(line) : line === row));
  return (
    <section id="details" aria-label="Details">
      <div class="heading">
        <h2>{lane ? `${KINDS[lane.of]}: ${inOrder(lane.label)}` : 'Event'}</h2>
        <button onClick={() => (pick.value = { ...pick.value, row: undefined })} aria-label="Close the details">
          ✕
        </button>
      </div>
      <div class="body" tabIndex={0} key={lane?.id ?? row.id}>
        <dl>
          {(lane ? factsOf(lane) : [])
            .filter(([, value]) => value)
            .map(([name, value]) => (
              <>
                <dt>{name}</dt>
                <dd>{typeof value === 'string' ? inOrder(value) : value}</dd>
              </>
            ))}
        </dl>
        {lines.map((line) => (
          <figure key={line.id} class={classes(line.tone, { retracted: line.isRetracted })}>
            <figcaption>
              {CAPTIONS[line.type] ?? line.type}
              {line.isRetracted && ', taken back'}
              <button onClick={() => navigator.clipboard.writeText(wholeText(line))}>Copy</button>
            </figcaption>
            <pre>
              <Marked text={wholeText(line)} />
            </pre>
          </figure>
        ))}
      </div>
    </section>
  );
}
