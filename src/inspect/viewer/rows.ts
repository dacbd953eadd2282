import type { Failure, Tokens } from '../../index.ts';
import type { Picture } from './charts/picture.ts';

/** All that the page is told of a session comes as rows. A row replaces the one with the same `id`. */
export type Row = RunRow | LineRow | LaneRow | StepRow | ChartRow;

export interface Placed {
  id: number;
  /** In milliseconds since the epoch. No two rows share one, so a time names a moment even in a run that took none. */
  at: number;
}

/** Records of format 1 have no time, so their rows count up from zero. */
export const isTimed = (at: number): boolean => at > 1e9;

/** Runs and charts are few, and give the other rows their meaning. */
export const isDroppable = ({ kind }: Row): boolean => kind !== 'run' && kind !== 'chart';

/** It owns the rows from its `at` to that of the next run. */
export interface RunRow extends Placed {
  kind: 'run';
  title: string;
  endedAt?: number;
  outcome?: string;
}

export interface LineRow extends Placed {
  kind: 'line';
  type: string;
  text: string;
  tone: 'plain' | 'quiet' | 'prompt' | 'notice' | 'bad';
  /** The id of the lane that it belongs to. */
  lane?: number | undefined;
  isRetracted?: boolean;
  isStreaming?: boolean;
}

export type Activity =
  | 'waiting'
  | 'writing'
  | 'thinking'
  | 'text'
  | 'input'
  | 'unstreamed'
  | 'queued'
  | 'approval'
  | 'host'
  | 'running'
  | 'unattended'
  | 'backoff'
  | 'capacity';

/** It lasts until the next one, or until its lane ends. */
export interface Segment {
  name: Activity;
  from: number;
}

export interface Cost extends Tokens {
  /** The agent counted no money, so the viewer has used list prices. */
  isEstimate?: boolean;
  /** Some of the tokens are of a model with no known price. */
  lacksPrice?: boolean;
}

export interface LaneRow extends Placed {
  kind: 'lane';
  of: 'request' | 'summary' | 'probe' | 'call' | 'wait';
  /** The model or the tool. */
  label: string;
  segments: Segment[];
  endedAt?: number;
  outcome?: string;
  isRetracted?: boolean;
  /** Of a request, or of the sub-agent that a call ran. */
  cost?: Cost;
  ttftMs?: number | undefined;
  error?: Failure | undefined;
  lostCache?: { tokens: number; why: string } | undefined;
  toolUseId?: string;
}

/** An actor changed its state. */
export interface StepRow extends Placed {
  kind: 'step';
  actor: string;
  /** Absent for the agent's own charts, whose keys are unique. */
  chart?: string | undefined;
  toolUseId?: string | undefined;
  /** The keys of its innermost states. There are none once it has ended. */
  active: string[];
  edges: string[];
}

/** A machine of the user's. */
export interface ChartRow extends Placed {
  kind: 'chart';
  chart: string;
  picture: Picture;
}

/** A session as the list shows it. */
export interface Head {
  id: string;
  /** For a sub-agent: the session whose call runs it. */
  parent?: string | undefined;
  title: string;
  /** `new`, `running`, `waiting`, `paused`, `unfinished`, `unreadable`, or how its last run ended. */
  state: string;
  /** What the list is sorted by. */
  time: number;
  cost?: Cost | undefined;
  /** Why it could not be read. */
  problem?: string | undefined;
}

export const SESSIONS_A_PAGE = 100;

export interface Listing {
  heads: Head[];
  /** How many stored sessions lie beyond the page's limit. */
  more: number;
  /** How many live ones have been dropped to bound the memory. */
  dropped: number;
  /** Why the store could not be listed. */
  problem?: string | undefined;
}

export interface Batch {
  now: number;
  /** Absent while it has not changed. */
  listing?: Listing | undefined;
  /** The rows replace all before them, and are this session's. */
  opens?: string | undefined;
  rows: Row[];
  /** Lines, lanes and steps with a lower id have been dropped. */
  firstKept: number;
  /** More rows follow at once. */
  isPartial: boolean;
}
