import { brokenCallRule } from './call-rules.ts';
import { BLANK_TEXT, brokenHistoryRule, isBlankText } from './history-rules.ts';
import { breakpoints } from './prompt-cache.ts';
import { isRecord } from '../integration.ts';
import {
  blocksOf,
  isModelRequest,
  isServerCall,
  isThinking,
  liveBlocks,
  type ModelRequest,
  promptParts,
  shapeProblem,
  type WireBlock,
} from './request.ts';
import { brokenSignature } from './signatures.ts';
import { brokenCitation, brokenMedia } from './source-rules.ts';
import { betasFor, brokenTool, brokenToolReference } from './tool-rules.ts';

export interface RuleContext {
  /** The request's headers, for the rules that concern them. */
  headers?: Headers;
  /** False for a model or a gateway that takes no message with the role `system`. */
  systemMessages?: boolean | undefined;
  /** Whether a reply that ended in this block was paused. A server tool or compaction block always counts as such. */
  endedPausedReply?: (block: WireBlock) => boolean;
}

function hasLoneSurrogate(value: unknown): boolean {
  if (typeof value === 'string') return !value.isWellFormed();
  if (Array.isArray(value)) return value.some(hasLoneSurrogate);
  if (isRecord(value)) for (const key in value) if (!key.isWellFormed() || hasLoneSurrogate(value[key])) return true;
  return false;
}

function brokenParameter(request: ModelRequest, headers: Headers | undefined): string | undefined {
  if (headers?.get('anthropic-beta') === '') return 'The `anthropic-beta` header cannot be empty';
  if (hasLoneSurrogate(request)) return 'The request body is not valid JSON: a string holds a lone surrogate';
  if (Array.isArray(request.system) && request.system.some(isBlankText)) return `system: ${BLANK_TEXT}`;
  const removed = ['temperature', 'top_p', 'top_k'].find((name) => name in request);
  return removed && `${removed}: not supported in this API version`;
}

function brokenSystemMessage({ messages }: ModelRequest, { headers, systemMessages }: RuleContext): string | undefined {
  const betas = headers?.get('anthropic-beta')?.split(/\s*,\s*/) ?? [];
  for (const [m, { role, content }] of messages.entries()) {
    if (role !== 'system') continue;
    if (systemMessages === false) return `messages.${m}.role: Input should be 'user' or 'assistant'`;
    for (const [b, block] of headers ? blocksOf(content).entries() : []) {
      const anyOf = betasFor(block);
      if (anyOf && !anyOf.some((beta) => betas.includes(beta)))
        return `messages.${m}.content.${b}: this \`${block.type}\` block needs the beta ${anyOf[0]}`;
    }
  }
  return undefined;
}

function brokenMarker(request: ModelRequest): string | undefined {
  const parts = promptParts(request);
  if (parts.some((part) => part.cache_control != null && isThinking(part)))
    return 'cache_control cannot be set on a thinking block';
  const ttls = breakpoints(request, parts).map(({ ttl }) => ttl);
  if (ttls.length > 4) return `A maximum of 4 blocks with cache_control may be provided. Found ${ttls.length}`;
  return ttls.includes('5m') && ttls.lastIndexOf('1h') > ttls.indexOf('5m')
    ? "a cache_control with ttl '1h' must not come after one with ttl '5m'"
    : undefined;
}

function brokenEnding(request: ModelRequest, context: RuleContext): string | undefined {
  const message = request.messages.at(-1);
  const last = blocksOf(message?.content).at(-1);
  if (message?.role !== 'assistant' || !last) return undefined;
  const continues =
    isServerCall(last) ||
    last.type.endsWith('_tool_result') ||
    last.type === 'compaction' ||
    request.resumption != null ||
    request.fallback_credit_token != null ||
    context.endedPausedReply?.(last);
  return continues ? undefined : 'This model does not support assistant prefill: end with a user message';
}

/** The first rule of the Messages API that `body` breaks, as an error message. Takes time linear in its size. */
export function brokenRequestRule(body: unknown, context: RuleContext = {}): string | undefined {
  if (!isModelRequest(body)) return shapeProblem(body);
  const blocks = liveBlocks(body);
  return (
    brokenParameter(body, context.headers) ??
    brokenTool(body) ??
    brokenSystemMessage(body, context) ??
    brokenHistoryRule(body.messages) ??
    brokenEnding(body, context) ??
    brokenToolReference(body, blocks) ??
    brokenCallRule(body, blocks) ??
    brokenMedia(blocks) ??
    brokenCitation(blocks) ??
    brokenMarker(body) ??
    brokenSignature(body)
  );
}
