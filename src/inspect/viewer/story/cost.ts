import type { PriceList, Spend } from '../../../integration.ts';
import type { Cost } from '../rows.ts';

export function addCost(before: Cost | undefined, spend: Spend, price: PriceList): Cost {
  const costUsd = spend.costUsd ?? price(spend);
  const sum = (key: Extract<keyof Cost, `${string}_tokens`>): number => (before?.[key] ?? 0) + spend[key];
  return {
    ...before,
    input_tokens: sum('input_tokens'),
    output_tokens: sum('output_tokens'),
    cache_creation_input_tokens: sum('cache_creation_input_tokens'),
    cache_read_input_tokens: sum('cache_read_input_tokens'),
    ...(costUsd === undefined ? { lacksPrice: true } : { costUsd: (before?.costUsd ?? 0) + costUsd }),
    ...(spend.costUsd === undefined && { isEstimate: true }),
  };
}
