import type { Spend } from '../../machines/messages/usage.ts';

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  /** Default: a tenth of `input`. */
  cacheRead?: number;
  /** Default: 1.25 times `input`. */
  cacheWrite?: number;
  /** Default: twice `input`. */
  cacheWrite1h?: number;
  /** US dollars for one search. Default: 0.01. */
  webSearch?: number;
}

export type Prices = Record<string, Price>;

/** The cost of a spend in US dollars, or nothing if its model has no known price. */
export type PriceList = (spend: Spend) => number | undefined;

const PROVIDERS = ['anthropic', 'aws', 'google'];

function costAt(price: Price, spend: Spend): number {
  const { input, output, cacheRead = input / 10, cacheWrite = input * 1.25, cacheWrite1h = input * 2 } = price;
  const long = spend.cacheWrite1hTokens ?? 0;
  const millionths =
    spend.input_tokens * input +
    spend.output_tokens * output +
    spend.cache_read_input_tokens * cacheRead +
    (spend.cache_creation_input_tokens - long) * cacheWrite +
    long * cacheWrite1h;
  return millionths / 1e6 + (spend.webSearches ?? 0) * (price.webSearch ?? 0.01);
}

/** The package of prices is large, so it is loaded only by an agent that counts money. It makes no request. */
export async function loadPriceList(own: Prices = {}): Promise<PriceList> {
  const { calcPrice } = await import('@pydantic/genai-prices');
  return (spend) => {
    const name = [spend.model, spend.model.replace(/-\d{8}$/, '')].find((candidate) => Object.hasOwn(own, candidate));
    const price = name && own[name];
    if (price) return costAt(price, spend);
    const usage = {
      // This package counts cached tokens as part of the input.
      input_tokens: spend.input_tokens + spend.cache_read_input_tokens + spend.cache_creation_input_tokens,
      output_tokens: spend.output_tokens,
      cache_read_tokens: spend.cache_read_input_tokens,
      cache_write_tokens: spend.cache_creation_input_tokens,
      cache_write_1h_tokens: spend.cacheWrite1hTokens ?? 0,
      web_searches: spend.webSearches ?? 0,
    };
    for (const providerId of PROVIDERS) {
      const cost = calcPrice(usage, spend.model, { providerId })?.total_price;
      if (cost !== undefined) return cost;
    }
    return undefined;
  };
}
