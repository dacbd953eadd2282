/** Token counts under the API's names. `input_tokens` leaves out what the cache served or stored. */
export interface Tokens {
  input_tokens: number;
  output_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
  /** Present when prices are in use: with `maxCostUsd` or `prices`. */
  costUsd?: number;
}

/** What one request used on one model. */
export interface Spend extends Tokens {
  model: string;
  /** The part of `cache_creation_input_tokens` that is kept for an hour, which costs more. */
  cacheWrite1hTokens?: number;
  webSearches?: number;
  /** For what a sub-agent used: the call that ran it. */
  toolUseId?: string;
  /** It ran in fast mode. */
  fast?: true;
  /** Inference was kept in the United States. */
  usOnly?: true;
  /** A refusal that the API does not charge for. */
  unbilled?: true;
  /** Where the counts are a sum over a reply's server calls: about how large one of its prompts was. */
  innerPromptTokens?: number;
}

export interface Usage extends Tokens {
  byModel: Record<string, Tokens>;
  /** The share of all input tokens that the cache served, from 0 to 1. */
  cacheHitRate: number;
}

export const promptTokensOf = (counts: { [Key in keyof Tokens]?: number | null }): number =>
  (counts.input_tokens ?? 0) + (counts.cache_creation_input_tokens ?? 0) + (counts.cache_read_input_tokens ?? 0);

export const NO_TOKENS: Tokens = {
  input_tokens: 0,
  output_tokens: 0,
  cache_creation_input_tokens: 0,
  cache_read_input_tokens: 0,
};

export const NO_USAGE: Usage = { ...NO_TOKENS, byModel: {}, cacheHitRate: 0 };

function addTokens(total: Tokens, more: Tokens): Tokens {
  const sum: Tokens = {
    input_tokens: total.input_tokens + more.input_tokens,
    output_tokens: total.output_tokens + more.output_tokens,
    cache_creation_input_tokens: total.cache_creation_input_tokens + more.cache_creation_input_tokens,
    cache_read_input_tokens: total.cache_read_input_tokens + more.cache_read_input_tokens,
  };
  if (total.costUsd !== undefined || more.costUsd !== undefined) {
    sum.costUsd = (total.costUsd ?? 0) + (more.costUsd ?? 0);
  }
  return sum;
}

export function addSpend(usage: Usage, spend: Spend): Usage {
  const total = addTokens(usage, spend);
  return {
    ...total,
    byModel: { ...usage.byModel, [spend.model]: addTokens(usage.byModel[spend.model] ?? NO_TOKENS, spend) },
    cacheHitRate: total.cache_read_input_tokens / (promptTokensOf(total) || 1),
  };
}
