import type { ApiUsage } from '../contract/events.ts';
import { promptTokensOf, type Spend } from '../messages/usage.ts';
import type { ReplyEnd } from './contract.ts';

/** A whole reply, or the usage so far of one that broke off. */
export type Metered = Pick<ReplyEnd, 'usage'> & Partial<ReplyEnd>;

/** The categories in which a refusal before any output costs nothing. */
const FREE_REFUSALS: unknown[] = ['cyber', 'cryptanalysis', 'general_harms', null];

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

const totalOf = (spend: Spend): number => promptTokensOf(spend) + spend.output_tokens;

function refusedForFree({ stopReason, stopDetails, handovers }: Metered, spend: Spend, isLast: boolean): boolean {
  if (spend.output_tokens > 0) return false;
  if (isLast) return stopReason === 'refusal' && FREE_REFUSALS.includes(stopDetails?.category ?? null);
  return FREE_REFUSALS.includes(handovers?.find(({ from }) => from === spend.model)?.category);
}

/** The totals leave out compaction, advisors and models that refused, so the iterations count where there are any. */
export function spendsOf(reply: Metered, model: string): Spend[] {
  const { usage, innerPromptTokens } = reply;
  const { iterations, speed, inference_geo: geo } = usage;
  const webSearches = usage.server_tool_use?.web_search_requests;
  const spends = iterations?.length
    ? iterations.map((part) => toSpend(part, ('model' in part && part.model) || model))
    : [{ ...toSpend(usage, model), ...(innerPromptTokens && { innerPromptTokens }) }];
  return spends
    .map(
      (spend, at): Spend => ({
        ...spend,
        ...(at === spends.length - 1 && webSearches ? { webSearches } : undefined),
        ...(speed === 'fast' && iterations?.[at]?.type !== 'advisor_message' && { fast: true }),
        ...(geo === 'us' && { usOnly: true }),
        ...(refusedForFree(reply, spend, at === spends.length - 1) && { unbilled: true }),
      }),
    )
    .filter(totalOf);
}

/** The size of the conversation with this reply, or nothing if the usage does not tell. */
export function conversationSize({ usage, innerPromptTokens }: Metered): number | undefined {
  const sampled = usage.iterations?.findLast(({ type }) => type === 'message' || type === 'fallback_message');
  // The totals of a reply with server calls add up one prompt for each call, which would overstate the size.
  const isSum = innerPromptTokens !== undefined || Object.values(usage.server_tool_use ?? {}).some(Boolean);
  if (isSum && !sampled) return undefined;
  const spend = toSpend(sampled ?? usage, '');
  return promptTokensOf(spend) > 0 ? totalOf(spend) : undefined;
}
