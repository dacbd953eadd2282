import { fingerprint, mix } from './fingerprint.ts';
import { isRecord } from '../integration.ts';
import { innerBlocks, isThinking, type ModelRequest, promptParts } from './request.ts';
import { tokensOf } from './tokens.ts';

const LOOKBACK = 20;

interface Breakpoint {
  /** An index into the prompt's parts. */
  at: number;
  ttl: '5m' | '1h';
}

export interface InputUsage {
  input_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
}

/** The request's cache markers in prompt order, the automatic one included. */
export function breakpoints(request: ModelRequest, parts: Record<string, unknown>[]): Breakpoint[] {
  const found: Breakpoint[] = [];
  const add = (marker: unknown, at: number): void => {
    if (isRecord(marker)) found.push({ at, ttl: marker.ttl === '1h' ? '1h' : '5m' });
  };
  for (const [at, part] of parts.entries()) {
    for (const inner of innerBlocks(part)) add(inner.cache_control, at);
    add(part.cache_control, at);
  }
  const lastCacheable = parts.findLastIndex((part) => !isThinking(part));
  add(request.cache_control, lastCacheable);
  return found;
}

/** A cache whose entries never expire. It splits a request's `total` tokens into read, written and uncached. */
export function createPromptCache(): (request: ModelRequest, total: number) => InputUsage {
  const entries = new Set<string>();
  return (request, total) => {
    const parts = promptParts(request);
    let hash = fingerprint(request.model);
    let tokens = 0;
    const prefixes = parts.map((part) => {
      hash = mix(hash, fingerprint(part));
      tokens += tokensOf(part);
      return { hash, tokens };
    });
    const key = (at: number): string => `${at}:${prefixes[at]?.hash}`;
    // `total` may come from the caller's own counter, so a prefix gets its share of that.
    const upTo = (at: number): number => Math.round(((prefixes[at]?.tokens ?? 0) * total) / Math.max(tokens, 1));

    const marked = breakpoints(request, parts).map(({ at }) => at);
    const reachable = marked.flatMap((at) => Array.from({ length: LOOKBACK }, (_, back) => at - back));
    const read = upTo(Math.max(-1, ...reachable.filter((at) => entries.has(key(at)))));
    const cached = upTo(Math.max(-1, ...marked));
    for (const at of marked) entries.add(key(at));
    return { input_tokens: total - cached, cache_creation_input_tokens: cached - read, cache_read_input_tokens: read };
  };
}
