import type { Mark, Spend } from '../../../integration.ts';
import { isTimed, type LaneRow } from '../rows.ts';

/** A marker may lie a little before the end of what was cached. */
const TOLERANCE = 0.1;
const SHORTEST_LIFE_MS = 5 * 60_000;

const CAUSES: Record<Extract<Mark, { type: 'cache_lost' }>['cause'] | 'rewind', string> = {
  model: 'the model changed',
  tools: 'the tools changed',
  system: 'the system prompt changed',
  params: 'the parameters changed',
  compaction: 'the history was compacted',
  repair: 'the history was repaired',
  rewind: 'the session was rewound',
};

/**
 * Finds the requests that read less from the cache than the one before had left in it. The agent names the causes that
 * it sees, but not an expiry or a change between two actors, and only the usage says how much was lost.
 */
export class CacheWatch {
  /** What the agent has said since the last request. */
  cause: keyof typeof CAUSES | undefined;
  #before: { tokens: number; model: string; at: number } | undefined;

  lossIn(spend: Spend, at: number): LaneRow['lostCache'] {
    const { model, cache_read_input_tokens: read, cache_creation_input_tokens: written } = spend;
    const before = this.#before;
    const cause = this.cause ?? (model === before?.model ? undefined : 'model');
    // The counts of a reply with server calls are a sum over several prompts.
    this.#before = spend.innerPromptTokens ? undefined : { tokens: read + written, model, at };
    this.cause = undefined;
    if (!before || read >= before.tokens * (cause ? 1 : 1 - TOLERANCE)) return undefined;
    const isStale = isTimed(before.at) && at - before.at > SHORTEST_LIFE_MS;
    const guess = isStale ? 'it may have expired' : 'the journal does not say why';
    return { tokens: before.tokens - read, why: cause ? CAUSES[cause] : guess };
  }
}
