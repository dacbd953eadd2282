import { type Cost, isTimed, type LaneRow } from '../rows.ts';

const clock = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
const day = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short', hour: '2-digit', minute: '2-digit' });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

export const timeOfDay = (at: number): string => (isTimed(at) ? clock.format(at) : '');
export const dayAndTime = (at: number): string => (isTimed(at) ? day.format(at) : '');
export const exactTime = (at: number): string => `${clock.format(at)}.${`${Math.floor(at % 1000)}`.padStart(3, '0')}`;
export const count = (value: number): string => value.toLocaleString('en');
export const roughly = (value: number): string => compact.format(value);
export const counted = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

/** These would reorder what follows them, and so make a call or an error read as another. */
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

export const inOrder = (text: string): string =>
  text.replace(REORDERING, (character) => `\\u${character.charCodeAt(0).toString(16)}`);

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 120
    ? `${minutes} min ${Math.floor(ms / 1000) % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function money({ costUsd, isEstimate, lacksPrice }: Cost): string {
  if (costUsd === undefined) return 'no price';
  return `${lacksPrice ? '≥ ' : isEstimate ? '≈ ' : ''}$${costUsd.toFixed(costUsd < 1 ? 4 : 2)}`;
}

export const promptTokens = (cost: Cost): number =>
  cost.input_tokens + cost.cache_read_input_tokens + cost.cache_creation_input_tokens;

export const cacheShare = (cost: Cost): string =>
  `${Math.round((100 * cost.cache_read_input_tokens) / Math.max(1, promptTokens(cost)))}%`;

/** Each segment with its end. An open lane reaches to `now`. */
export const spansOf = ({ segments, endedAt }: LaneRow, now: number): (LaneRow['segments'][0] & { to: number })[] =>
  segments.map((segment, at) => ({ ...segment, to: Math.max(segment.from, segments[at + 1]?.from ?? endedAt ?? now) }));

/** Of a call, only the time in which its tool ran: a slow approval is no slow tool. */
export const timeTaken = (lane: LaneRow, now: number): number =>
  spansOf(lane, now)
    .filter(({ name }) => lane.of !== 'call' || name === 'running')
    .reduce((sum, { from, to }) => sum + to - from, 0);

const TONES: [string, RegExp][] = [
  ['good', /^(completed|done|end_turn|tool_use|stop_sequence|accepted)$/],
  ['busy', /^running$/],
  ['quiet', /^(new|over|discarded|no reply|)$/],
  ['notice', /^(waiting|rewound|paused|unfinished|stopped|denied|cancelled|aborted|max_|pause_turn|compaction)/],
];

/** The class that colours an outcome, or a session's state. */
export const toneOf = (outcome: string): string => TONES.find(([, words]) => words.test(outcome))?.[0] ?? 'bad';
