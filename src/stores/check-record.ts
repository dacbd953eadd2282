import type { JournalEntry } from '../../machines/journal/entries.ts';
import { isRecord } from '../../machines/messages/messages.ts';
import type { JournalRecord } from './store.ts';

/** What is wrong with a value, as the end of a sentence that starts with its path. */
type Check = (value: unknown) => string | undefined;

const is =
  (expected: string, test: (value: unknown) => boolean): Check =>
  (value) =>
    test(value) ? undefined : ` must be ${expected}`;

const oneOf = (...allowed: unknown[]): Check => is(allowed.join(' or '), (value) => allowed.includes(value));

const optional =
  (check: Check): Check =>
  (value) =>
    value === undefined ? undefined : check(value);

const listOf =
  (check: Check): Check =>
  (value) => {
    if (!Array.isArray(value)) return ' must be a list';
    const index = value.findIndex((item) => check(item));
    return index < 0 ? undefined : `[${index}]${check(value[index])}`;
  };

const object =
  (fields: Record<string, Check>): Check =>
  (value) => {
    if (!isRecord(value)) return ' must be an object';
    for (const key in fields) {
      const fault = fields[key]?.(value[key]);
      if (fault) return `.${key}${fault}`;
    }
    return undefined;
  };

/** An object whose `type` picks its fields. */
const tagged = (types: Record<string, Record<string, Check>>, otherwise: Check): Check => {
  const checks = new Map<unknown, Check>(Object.entries(types).map(([type, fields]) => [type, object(fields)]));
  return (value) => ((isRecord(value) && checks.get(value.type)) || otherwise)(value);
};

const string = is('a string', (value) => typeof value === 'string');
const number = is('a number', (value) => typeof value === 'number');
const isIndex = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) >= 0;
const range = is('a range [from, to]', (value) => Array.isArray(value) && value.length === 2 && value.every(isIndex));

// The API adds block types, so only those that the loop reads are checked beyond their tag.
const block = tagged(
  { text: { text: string }, tool_use: { id: string, name: string }, tool_result: { tool_use_id: string } },
  object({ type: string }),
);
const blocks = listOf(block);
const message = object({ role: oneOf('user', 'assistant', 'system'), content: blocks });
const textOrBlocks: Check = (value) => (typeof value === 'string' ? undefined : blocks(value));
const outcome = object({ toolUseId: string, name: string, content: textOrBlocks, isError: oneOf(true, false) });
const anything: Check = () => undefined;
const parts = listOf((part) => (Array.isArray(part) ? range : message)(part));
const stateValue: Check = (value) => (isRecord(value) ? undefined : string(value));

const ENTRY_FIELDS: { [E in JournalEntry as E['type']]: Record<Exclude<keyof E, 'type'>, Check> } = {
  claimed: { owner: string },
  labelled: { owner: optional(string), title: optional(string), subAgent: optional(oneOf(true)) },
  seeded: { messages: listOf(message) },
  checkpoint: {
    session: object({ messages: listOf(message) }),
    previous: optional(is('an index', isIndex)),
    prompt: optional(string),
  },
  configured: {
    uuid: optional(string),
    keepsPrefix: optional(oneOf(true)),
    config: object({
      model: optional(string),
      system: optional(textOrBlocks),
      tools: optional(listOf(string)),
      params: optional(object({})),
      instructions: optional(string),
    }),
  },
  queued: {
    prompt: object({
      uuid: string,
      id: optional(string),
      content: blocks,
      delivery: oneOf('queue', 'steer', 'interrupt'),
    }),
  },
  traced: { marks: listOf(object({ type: string, at: number })) },
  withdrawn: { uuid: string },
  delivered: { uuid: string, steered: optional(oneOf(true)) },
  noted: { uuid: string, text: string },
  directed: {
    direction: object({
      via: oneOf('history', 'request', 'refused'),
      tools: optional(listOf(string)),
      planned: optional(listOf(string)),
      instructions: optional(string),
      message: optional(message),
    }),
  },
  posted: {
    mail: (mail) =>
      object(isRecord(mail) && 'outcome' in mail ? { uuid: string, outcome } : { uuid: string, note: string })(mail),
    state: anything,
  },
  relayed: { uuid: string },
  proposed: { text: string, answerFrom: number },
  returned: { retracted: listOf(string) },
  replied: {
    id: optional(string),
    uuids: listOf(string),
    content: blocks,
    model: string,
    stopReason: string,
    tokens: optional(number),
    container: optional(object({ id: string })),
  },
  spent: {
    spend: object({
      model: string,
      input_tokens: number,
      output_tokens: number,
      cache_creation_input_tokens: number,
      cache_read_input_tokens: number,
      cacheWrite1hTokens: optional(number),
      webSearches: optional(number),
      costUsd: optional(number),
    }),
  },
  asked: {
    request: object({
      kind: optional(oneOf('tool')),
      toolUseId: string,
      name: string,
      message: optional(string),
      assignee: optional(string),
      parentToolUseId: optional(string),
    }),
  },
  answered: {
    toolUseId: string,
    kind: optional(oneOf('tool')),
    answer: object({ approved: oneOf(true, false), message: optional(string) }),
  },
  started: { toolUseId: string, effect: oneOf('idempotent', 'write') },
  unstarted: { toolUseId: string },
  settled: {
    state: anything,
    background: optional(oneOf(true)),
    uuid: string,
    result: object({ type: oneOf('tool_result'), tool_use_id: string, content: optional(textOrBlocks) }),
  },
  admitted: { call: object({ toolUseId: string, name: string, isRead: oneOf(true, false) }) },
  concluded: { toolUseId: string },
  moved: {
    from: stateValue,
    state: object({ value: stateValue, history: optional(object({})), unset: optional(listOf(string)) }),
    cause: oneOf('model', 'tool', 'host', 'migration', 'rewind'),
    event: optional(string),
    toolUseId: optional(string),
    byWrite: optional(oneOf(true)),
    command: optional(object({ event: object({ type: string }) })),
  },
  rewound: {
    uuid: optional(string),
    before: string,
    parts,
    session: object({ request: listOf(is('an index', isIndex)), work: oneOf('cancelled', 'done') }),
    freedIds: listOf(string),
  },
  edited: {
    edit: object({
      parts,
      request: listOf(is('an index', isIndex)),
      tokens: optional(number),
      removedTools: optional(listOf(string)),
    }),
  },
  overflowed: { model: string, window: optional(number), tokens: optional(number) },
  ended: {
    output: anything,
    work: oneOf('open', 'cancelled', 'done'),
    reason: optional(string),
    error: optional(object({ kind: string, message: string })),
  },
};

const entry = tagged(ENTRY_FIELDS, object({ type: is('a known entry type', () => false) }));
const record = object({ id: string, time: optional(number), entries: listOf(entry) });

/** Throws a `TypeError` that names the first field that does not fit the format. Extra fields are allowed. */
export function checkRecord(value: unknown): asserts value is JournalRecord {
  const fault = record(value);
  if (fault) throw new TypeError(`record${fault}`);
}
