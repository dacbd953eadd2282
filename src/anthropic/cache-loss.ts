import type { CacheLossCause } from '../../machines/contract/events.ts';
import type { Message } from '../../machines/messages/messages.ts';
import { sameJson } from '../../machines/turn/schedule.ts';
import { type Prompt, toolsRead } from './cache-markers.ts';
import type { ModelCall } from './call-model.ts';

/** What of a request the cache is keyed on. The prompt is the one without the loop's markers. */
export interface CacheKey extends Prompt {
  model: string;
  params: readonly unknown[];
}

export type EditCause = Extract<CacheLossCause, 'compaction' | 'repair'>;

export const cacheKeyOf = (prompt: Prompt, params: ModelCall['params']): CacheKey => ({
  tools: prompt.tools,
  system: prompt.system,
  messages: prompt.messages,
  model: params.model,
  params: [params.tool_choice, params.thinking, params.output_config?.format ?? params.output_format],
});

const isSame = (a: unknown, b: unknown): boolean => a === b || sameJson(a, b);

const hasReply = ({ messages }: CacheKey): boolean => messages.some(({ role }) => role === 'assistant');

const startsWith = (messages: readonly Message[], head: readonly Message[]): boolean =>
  head.every((message, at) => isSame(message, messages[at]));

/**
 * The first thing in which `next` differs from `last`, in the order in which the API reads them. `edit` is why the history
 * was changed meanwhile, if it was. One that was only cut short still has its entries.
 */
export function cacheLoss(last: CacheKey, next: CacheKey, edit: EditCause | undefined): CacheLossCause | undefined {
  // A first request that got no reply has written nothing.
  if (!hasReply(last) && !hasReply(next)) return undefined;
  if (last.model !== next.model) return 'model';
  const readOf = ({ tools }: CacheKey): unknown => toolsRead(tools, last.messages);
  if (!isSame(last.tools, next.tools) && !sameJson(readOf(last), readOf(next))) return 'tools';
  if (!isSame(last.system, next.system)) return 'system';
  if (edit && !startsWith(next.messages, last.messages)) return edit;
  return last.params.every((param, at) => isSame(param, next.params[at])) ? undefined : 'params';
}
