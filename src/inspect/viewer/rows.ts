/** All that the page is told comes as rows. A row replaces the one with the same `key`. Times are `Date.now()`. */
export type Row = SessionRow | EntryRow | LaneRow | RetractionRow;

interface Keyed {
  session: string;
  key: string;
}

export interface SessionRow extends Keyed {
  kind: 'session';
  label: string;
  isSubagent: boolean;
  startedAt: number;
  runStartedAt: number;
  active: string[];
  /** When each state was last entered or left, and each transition last taken. */
  visits: Record<string, number>;
}

export interface EntryRow extends Keyed {
  kind: 'entry';
  order: number;
  at: number;
  type: string;
  text: string;
  tone: 'plain' | 'prompt' | 'notice' | 'bad';
  /** What a retraction would name it by. */
  subject?: string;
}

export interface Segment {
  name: string;
  from: number;
}

/** A request or a tool call. Each segment lasts until the next. */
export interface LaneRow extends Keyed {
  kind: 'lane';
  order: number;
  of: 'request' | 'call';
  label: string;
  runStartedAt: number;
  segments: Segment[];
  endedAt?: number;
  outcome?: string;
  subject: string;
}

export interface RetractionRow extends Keyed {
  kind: 'retraction';
  subject: string;
}

export interface Batch {
  now: number;
  rows: Row[];
}
