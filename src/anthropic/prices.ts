import type { ModelPrice } from '@pydantic/genai-prices';
import { promptTokensOf, type Spend } from '../../machines/messages/usage.ts';

/** US dollars for a million tokens, at standard speed and with global inference. */
export interface Price {
  input: number;
  output: number;
  /** Default: a tenth of `input`. */
  cacheRead?: number | undefined;
  /** Default: 1.25 times `input`. */
  cacheWrite?: number | undefined;
  /** Default: twice `input`. */
  cacheWrite1h?: number | undefined;
  /** US dollars for one search. Default: 0.01. */
  webSearch?: number | undefined;
}

export type Prices = Record<string, Price>;

/** The cost of a spend in US dollars, or nothing if its model has no known price. */
export type PriceList = (spend: Spend) => number | undefined;

const PROVIDERS = ['anthropic', 'aws', 'google'];

/** The models that the package of prices lacks. */
const NEWER: Prices = {
  'opus-5-6': { input: 4, output: 20, cacheRead: 0.2 },
  'sonnet-5-6': { input: 2, output: 10, cacheRead: 0.1 },
  'fable-5-2': { input: 8, output: 40, cacheRead: 0.2 },
  'mythos-5-2': { input: 8, output: 40, cacheRead: 0.2 },
  'mythos-5-1': { input: 10, output: 50, cacheRead: 0.25 },
  'mythos-5': { input: 10, output: 50 },
};

const FAST_FACTOR = 2;
/** For inference that stays in one region. */
const REGIONAL_FACTOR = 1.1;

function costAt(price: Price, spend: Spend): number {
  if (spend.unbilled) return 0;
  const { input, output, cacheRead = input / 10, cacheWrite = input * 1.25, cacheWrite1h = input * 2 } = price;
  const long = spend.cacheWrite1hTokens ?? 0;
  const millionths =
    spend.input_tokens * input +
    spend.output_tokens * output +
    spend.cache_read_input_tokens * cacheRead +
    (spend.cache_creation_input_tokens - long) * cacheWrite +
    long * cacheWrite1h;
  const factor = (spend.fast ? FAST_FACTOR : 1) * (spend.usOnly ? REGIONAL_FACTOR : 1);
  return (millionths * factor) / 1e6 + (spend.webSearches ?? 0) * (price.webSearch ?? 0.01);
}

function newerPrice(model: string): Price | undefined {
  const price = NEWER[/claude-([a-z]+-\d(?:[-.]\d)?)(?!\d)/.exec(model)?.[1]?.replace('.', '-') ?? ''];
  const isRegionalOnBedrock = /(?<!global\.)anthropic\.claude/.test(model);
  if (!price || !isRegionalOnBedrock) return price;
  const { input, output, cacheRead = input / 10 } = price;
  return { input: input * REGIONAL_FACTOR, output: output * REGIONAL_FACTOR, cacheRead: cacheRead * REGIONAL_FACTOR };
}

/** Some models charge more for all of a request whose prompt is long. */
function priceForSize(listed: ModelPrice, promptTokens: number): Price {
  const rate = (key: string): number | undefined => {
    const rates = listed[key];
    if (typeof rates !== 'object') return rates;
    return rates.tiers.findLast(({ start }) => promptTokens > start)?.price ?? rates.base;
  };
  const thousandSearches = rate('web_searches_kcount');
  return {
    input: rate('input_mtok') ?? 0,
    output: rate('output_mtok') ?? 0,
    cacheRead: rate('cache_read_mtok'),
    cacheWrite: rate('cache_write_mtok'),
    cacheWrite1h: rate('cache_write_1h_mtok'),
    webSearch: thousandSearches && thousandSearches / 1000,
  };
}

/** The package of prices is large, so it is loaded only by an agent that counts money. It makes no request. */
export async function loadPriceList(own: Prices = {}): Promise<PriceList> {
  const { calcPrice } = await import('@pydantic/genai-prices');
  const listedPrice = (spend: Spend): Price | undefined => {
    const listed = PROVIDERS.values()
      .map((providerId) => calcPrice({}, spend.model, { providerId })?.model_price)
      .find(Boolean);
    return listed && priceForSize(listed, spend.innerPromptTokens ?? promptTokensOf(spend));
  };
  return (spend) => {
    const name = [spend.model, spend.model.replace(/-\d{8}$/, '')].find((candidate) => Object.hasOwn(own, candidate));
    const price = name ? own[name] : (newerPrice(spend.model) ?? listedPrice(spend));
    return price && costAt(price, spend);
  };
}
