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

/** Some models charge more for all of a request whose prompt is over a number of tokens. */
type ListPrice = Price & { long?: Price & { over: number } };

/** By family and version. A test compares them with the list that `@pydantic/genai-prices` keeps. */
const LIST_PRICES: Record<string, ListPrice> = {
  'haiku 3': { input: 0.25, output: 1.25, cacheRead: 0.03, cacheWrite: 0.3 },
  'haiku 3.5': { input: 0.8, output: 4 },
  'haiku 4.5': { input: 1, output: 5 },
  'haiku 5.5': { input: 0.1, output: 0.5, long: { over: 100_000, input: 0.5, output: 2.5 } },
  'sonnet 3': { input: 3, output: 15 },
  'sonnet 3.5': { input: 3, output: 15 },
  'sonnet 3.7': { input: 3, output: 15 },
  'sonnet 4': { input: 3, output: 15 },
  'sonnet 4.5': { input: 3, output: 15, long: { over: 200_000, input: 6, output: 22.5 } },
  'sonnet 4.6': { input: 3, output: 15 },
  'sonnet 5': { input: 2, output: 10 },
  'sonnet 5.5': { input: 2, output: 10, cacheRead: 0.1 },
  'sonnet 5.6': { input: 2, output: 10, cacheRead: 0.1 },
  'opus 3': { input: 15, output: 75 },
  'opus 4': { input: 15, output: 75 },
  'opus 4.1': { input: 15, output: 75 },
  'opus 4.5': { input: 5, output: 25 },
  'opus 4.6': { input: 5, output: 25 },
  'opus 4.7': { input: 5, output: 25 },
  'opus 4.8': { input: 5, output: 25 },
  'opus 5': { input: 5, output: 25 },
  'opus 5.5': { input: 4, output: 20, cacheRead: 0.2 },
  'opus 5.6': { input: 4, output: 20, cacheRead: 0.2 },
  'fable 5': { input: 10, output: 50 },
  'fable 5.1': { input: 10, output: 50, cacheRead: 0.25 },
  'fable 5.2': { input: 8, output: 40, cacheRead: 0.2 },
  'mythos 5': { input: 10, output: 50 },
  'mythos 5.1': { input: 10, output: 50, cacheRead: 0.25 },
  'mythos 5.2': { input: 8, output: 40, cacheRead: 0.2 },
};

/** Not anchored, since platforms put prefixes and dates around the id. Older ids have the version before the family. */
const MODEL_ID = /claude-(?:([a-z]+)-)?(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)(?:-([a-z]+))?/;
const BEDROCK_IN_ONE_REGION = /(?<!global\.)anthropic\.claude/;
const FIRST_VERSION_WITH_REGIONAL_PRICE = 4.5;

const FAST_FACTOR = 2;
/** For inference that stays in one region. */
const REGIONAL_FACTOR = 1.1;

function costAt(price: Price, spend: Spend, isRegional = spend.usOnly): number {
  if (spend.unbilled) return 0;
  const { input, output, cacheRead = input / 10, cacheWrite = input * 1.25, cacheWrite1h = input * 2 } = price;
  const long = spend.cacheWrite1hTokens ?? 0;
  const millionths =
    spend.input_tokens * input +
    spend.output_tokens * output +
    spend.cache_read_input_tokens * cacheRead +
    (spend.cache_creation_input_tokens - long) * cacheWrite +
    long * cacheWrite1h;
  const factor = (spend.fast ? FAST_FACTOR : 1) * (isRegional ? REGIONAL_FACTOR : 1);
  return (millionths * factor) / 1e6 + (spend.webSearches ?? 0) * (price.webSearch ?? 0.01);
}

function listCost(spend: Spend): number | undefined {
  const model = spend.model.toLowerCase();
  const [, familyBefore, major, minor = '0', familyAfter] = MODEL_ID.exec(model) ?? [];
  const version = minor === '0' ? major : `${major}.${minor}`;
  const price = LIST_PRICES[`${familyBefore ?? familyAfter} ${version}`];
  if (!price) return undefined;
  const { long } = price;
  const isLong = long && (spend.innerPromptTokens ?? promptTokensOf(spend)) > long.over;
  const isRegional = BEDROCK_IN_ONE_REGION.test(model) && Number(version) >= FIRST_VERSION_WITH_REGIONAL_PRICE;
  return costAt(isLong ? long : price, spend, isRegional || spend.usOnly);
}

/** The host's own prices go before the list's. */
export const priceList =
  (own: Prices = {}): PriceList =>
  (spend) => {
    const name = [spend.model, spend.model.replace(/-\d{8}$/, '')].find((candidate) => Object.hasOwn(own, candidate));
    const price = name && own[name];
    return price ? costAt(price, spend) : listCost(spend);
  };
