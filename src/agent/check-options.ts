import { isRecord } from '../../machines/messages/messages.ts';
import { LONGEST_DELAY_MS } from '../../machines/contract/settings.ts';
import { toSpec } from '../anthropic/models.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import type { CompactionOptions } from '../history/options.ts';
import { metaOf } from '../playbook/meta.ts';
import { Playbook } from '../playbook/playbook.ts';
import { allStates, nameOfState } from '../playbook/states.ts';
import { isLogic } from '../tools/host-code.ts';
import type { AgentOptions } from './options.ts';

/** Returns what the value must be, if it is not. */
type Rule = (value: unknown, field: string) => string | undefined;

const LOOP_PARAMS = {
  model: 'model',
  messages: 'input.messages',
  system: 'system',
  tools: 'tools',
  max_tokens: 'maxTokens',
  stream: 'streamingFallback',
};

/** With what to do instead. The loop sends the same `params` with every request, and these need one of their own. */
const UNUSABLE_PARAMS = {
  resumption:
    "A stopped reply would need its token. Give the client the SDK's betaAutoResumeMiddleware, which turns resumption on",
  compaction: 'Every request would return only a summary. Send the compact event, or use context_management',
  thread: 'Every request holds the whole history, so that it can be retried. Use store to keep a session',
  fallback_credit_token: "A token is good for one request. Use fallbacks, or the SDK's betaRefusalFallbackMiddleware",
};

const must =
  (what: string, holds: (value: unknown) => boolean): Rule =>
  (value) =>
    holds(value) ? undefined : what;
const number = (what: string, holds: (value: number) => boolean): Rule =>
  must(what, (v) => typeof v === 'number' && holds(v));
const oneOf = (...values: unknown[]): Rule => must(`one of ${values.join(', ')}`, (value) => values.includes(value));
const orFactory =
  (rule: Rule): Rule =>
  (value, field) =>
    typeof value === 'function' ? undefined : rule(value, field);

const count = (least: number): Rule => number(`a whole number from ${least}`, (n) => n >= least && Math.floor(n) === n);
const positive = number('a number above 0', (n) => n > 0);
const money = number('a number from 0', (n) => n >= 0 && Number.isFinite(n));
const delay = number(`from 0 to ${LONGEST_DELAY_MS} milliseconds`, (n) => n >= 0 && n <= LONGEST_DELAY_MS);
const flag = oneOf(true, false);
const callback = must('a function', (value) => typeof value === 'function');
const hook = must('a function or actor logic', (value) => typeof value === 'function' || isLogic(value));
const step = must('a function or false', (value) => typeof value === 'function' || value === false);
const modelId = must(
  'a model id, such as "claude-sonnet-5-6"',
  (value) => typeof value === 'string' && value.trim() !== '',
);

export const systemRule = must('a string or a list of text blocks', (value) =>
  Array.isArray(value)
    ? value.every((block) => isRecord(block) && typeof block.text === 'string')
    : typeof value === 'string',
);

export const clientRule = must(
  'an Anthropic SDK client',
  (value) =>
    isRecord(value) &&
    isRecord(value.beta) &&
    isRecord(value.beta.messages) &&
    typeof value.beta.messages.create === 'function',
);

export function check(rule: Rule, value: unknown, field: string): undefined {
  const what = rule(value, field);
  if (what) throw new ConfigurationError(`${field} must be ${what}`);
}

const fields =
  (rules: Record<string, Rule>, required: string[] = []): Rule =>
  (value, field) => {
    if (!isRecord(value)) return 'an object';
    const prefix = field === 'options' ? '' : `${field}.`;
    for (const key of new Set([...required, ...Object.keys(value)])) {
      const rule = Object.hasOwn(rules, key) ? rules[key] : undefined;
      const hint = 'params' in rules ? '. Request parameters go in params' : '';
      if (!rule) throw new ConfigurationError(`${prefix}${key} is not an option${hint}`);
      if (value[key] !== undefined || required.includes(key)) check(rule, value[key], prefix + key);
    }
    return undefined;
  };

const each =
  (rule: Rule): Rule =>
  (values, field) => {
    if (typeof values !== 'object' || values === null) return 'an object';
    for (const [key, value] of Object.entries(values)) check(rule, value, `${field}[${key}]`);
    return undefined;
  };

export const paramsRule: Rule = (value, field) => {
  if (!isRecord(value)) return 'an object';
  const clash = Object.entries(LOOP_PARAMS).find(([key]) => key in value);
  if (clash) throw new ConfigurationError(`${field}.${clash[0]} is set by the loop. Use ${clash[1]}`);
  const isOn = (given: unknown): boolean => given != null && !(isRecord(given) && given.type === 'disabled');
  const unusable = Object.entries(UNUSABLE_PARAMS).find(([key]) => isOn(value[key]));
  if (unusable) throw new ConfigurationError(`${field}.${unusable[0]} cannot work in the loop. ${unusable[1]}`);
  return undefined;
};

const specFields = fields({ model: modelId, maxTokens: count(1), contextWindow: count(1), params: paramsRule }, [
  'model',
]);
const spec: Rule = (value, field) => (isRecord(value) ? specFields : modelId)(value, field);
const price = fields(
  { input: money, output: money, cacheRead: money, cacheWrite: money, cacheWrite1h: money, webSearch: money },
  ['input', 'output'],
);

const COMPACTION: Record<keyof CompactionOptions, Rule> = {
  threshold: positive,
  summaryModel: spec,
  instructions: must('a string', (value) => typeof value === 'string'),
  maxResultTokens: positive,
  maxRoundTokens: positive,
  isObsolete: callback,
  budget: step,
  snip: step,
  microcompact: step,
  collapse: step,
  autocompact: step,
};

const OPTIONS: Record<keyof AgentOptions, Rule> = {
  model: modelId,
  fallbackModel: (value, field) => (Array.isArray(value) ? each(spec) : spec)(value, field),
  system: orFactory(systemRule),
  tools: orFactory(must('a list, or a function that returns one', Array.isArray)),
  client: orFactory(clientRule),
  params: paramsRule,
  store: must(
    'a session store',
    (value) => isRecord(value) && typeof value.load === 'function' && typeof value.append === 'function',
  ),
  output: orFactory(must('a schema', isRecord)),
  maxTokens: count(1),
  maxTurns: count(1),
  maxRequests: count(1),
  maxCostUsd: positive,
  prices: each(price),
  maxRetries: count(0),
  retryDelayMs: delay,
  maxRetryDelayMs: delay,
  maxCapacityWaitMs: delay,
  streamingFallback: flag,
  priority: oneOf('foreground', 'background'),
  retryServerWrites: flag,
  playbook: must('the result of definePlaybook()', (value) => value instanceof Playbook),
  state: () => undefined,
  context: callback,
  beforeTurn: hook,
  reviewAnswer: hook,
  maxReviews: count(0),
  canUseTool: hook,
  afterToolUse: callback,
  maxConcurrency: count(1),
  toolTimeoutMs: positive,
  cancelGraceMs: delay,
  closeWaitMs: delay,
  lingeringWriteWaitMs: delay,
  contextWindow: count(1),
  compaction: fields(COMPACTION),
  cache: oneOf('5m', '1h', false),
};

export function checkOptions(options: AgentOptions): void {
  check(fields(OPTIONS, ['model']), options, 'options');
  for (const node of options.playbook ? allStates(options.playbook.machine.root) : [])
    check(paramsRule, metaOf(node).params ?? {}, `In the playbook's ${nameOfState(node)}, meta.params`);
  const all = [options, ...[options.fallbackModel ?? []].flat().map(toSpec)];
  if (options.output !== undefined && all.some(({ params }) => params?.output_format ?? params?.output_config?.format))
    throw new ConfigurationError('output and a format in params both set the form of the answer. Keep one of them');
}
