import { fingerprint, mix } from './fingerprint.ts';
import { isRecord } from '../integration.ts';
import { blocksOf, innerBlocks, isThinking, type ModelRequest } from './request.ts';
import { readParts } from './tokens.ts';

const LOOKBACK = 20;
const LIFE_MS = { '5m': 300_000, '1h': 3_600_000 };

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

/** What the cache had when a request arrived. */
export interface Lookup {
  usage: InputUsage;
  /** Makes the request's entries readable, and renews the one that it read. */
  begin(this: void): void;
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

/** A change of these voids the cached messages, but not the tools or the system prompt. */
function settingsOf({ tool_choice, thinking, output_config, output_format }: ModelRequest): unknown[] {
  const format = (isRecord(output_config) ? output_config.format : undefined) ?? output_format;
  return [tool_choice ?? { type: 'auto' }, thinking ?? null, format ?? null];
}

/** For each part that the model reads: the key of the prompt up to it, and that prompt's size. */
function prefixesOf(request: ModelRequest, parts: ReturnType<typeof readParts>): { key: string; tokens: number }[] {
  const loaded = request.tools?.filter((tool) => tool.defer_loading !== true) ?? [];
  const firstMessage = loaded.length + blocksOf(request.system).length;
  let hash = fingerprint(request.model);
  let sum = 0;
  return parts.map(({ part, tokens }, at) => {
    if (at === firstMessage) hash = mix(hash, fingerprint(settingsOf(request)));
    hash = mix(hash, fingerprint(part));
    sum += tokens;
    return { key: `${at}:${hash}`, tokens: sum };
  });
}

/** The API's prompt cache. A lookup splits a request's `total` tokens into read, written and uncached. */
export function createPromptCache(): (request: ModelRequest, total: number) => Lookup {
  const entries = new Map<string | undefined, { usedAt: number; lifeMs: number }>();
  const lifeOf = (key: string | undefined): number => {
    const entry = entries.get(key);
    return entry && Date.now() < entry.usedAt + entry.lifeMs ? entry.lifeMs : 0;
  };
  return (request, total) => {
    const parts = readParts(request);
    const prefixes = prefixesOf(request, parts);
    // `total` may come from the caller's own counter, so a prefix gets its share of that.
    const share = total / (prefixes.at(-1)?.tokens || 1);
    const upTo = (at: number): number => Math.round((prefixes[at]?.tokens ?? 0) * share);

    const marked = breakpoints(
      request,
      parts.map(({ part }) => part),
    );
    const reachable = marked.flatMap(({ at }) => Array.from({ length: LOOKBACK }, (_, back) => at - back));
    const hit = Math.max(-1, ...reachable.filter((at) => at >= 0 && lifeOf(prefixes[at]?.key) > 0));
    const [read, cached] = [upTo(hit), upTo(Math.max(-1, ...marked.map(({ at }) => at)))];
    const keep = (at: number, lifeMs: number): void => {
      const key = prefixes[at]?.key;
      entries.set(key, { usedAt: Date.now(), lifeMs: Math.max(lifeMs, lifeOf(key)) });
    };
    return {
      usage: {
        input_tokens: total - cached,
        cache_creation_input_tokens: cached - read,
        cache_read_input_tokens: read,
      },
      begin() {
        keep(hit, 0);
        for (const { at, ttl } of marked) keep(at, LIFE_MS[ttl]);
      },
    };
  };
}
