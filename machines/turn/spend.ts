import type { ApiUsage } from '../contract/events.ts';
import type { Spend } from '../messages/usage.ts';

type Counts = Pick<
  ApiUsage,
  'input_tokens' | 'output_tokens' | 'cache_creation_input_tokens' | 'cache_read_input_tokens' | 'cache_creation'
>;

function toSpend(counts: Counts, model: string): Spend {
  const cacheWrite1hTokens = counts.cache_creation?.ephemeral_1h_input_tokens;
  return {
    model,
    input_tokens: counts.input_tokens ?? 0,
    output_tokens: counts.output_tokens ?? 0,
    cache_creation_input_tokens: counts.cache_creation_input_tokens ?? 0,
    cache_read_input_tokens: counts.cache_read_input_tokens ?? 0,
    ...(cacheWrite1hTokens && { cacheWrite1hTokens }),
  };
}

const totalOf = (spend: Spend): number =>
  spend.input_tokens + spend.cache_creation_input_tokens + spend.cache_read_input_tokens + spend.output_tokens;

/** The totals leave out compaction, advisors and models that refused, so the iterations count where there are any. */
export function spendsOf(usage: ApiUsage, model: string): Spend[] {
  const [first, ...rest] = usage.iterations?.length
    ? usage.iterations.map((part) => toSpend(part, ('model' in part && part.model) || model))
    : [toSpend(usage, model)];
  const webSearches = usage.server_tool_use?.web_search_requests;
  return first ? [{ ...first, ...(webSearches && { webSearches }) }, ...rest].filter(totalOf) : [];
}

/** The size of the conversation with this reply, or nothing if the usage does not tell. */
export function conversationSize(usage: ApiUsage): number | undefined {
  const sampled = usage.iterations?.findLast(({ type }) => type === 'message' || type === 'fallback_message');
  // The totals of a reply with server calls add up one prompt for each call, which would overstate the size.
  if (!sampled && Object.values(usage.server_tool_use ?? {}).some(Boolean)) return undefined;
  const spend = toSpend(sampled ?? usage, '');
  return totalOf(spend) > spend.output_tokens ? totalOf(spend) : undefined;
}
