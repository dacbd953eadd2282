import Anthropic, { type ClientOptions } from '@anthropic-ai/sdk';
import type { Pause } from './script.ts';

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

export interface SentRequest {
  method: string;
  url: URL;
  headers: Headers;
  body: string;
  signal: AbortSignal | undefined;
}

/** What to answer. Without a `status` no headers come: the pauses pass, then `ending` happens to `fetch` itself. */
export interface Playback {
  status?: number;
  headers?: Record<string, string>;
  /** Pauses before the headers. */
  before?: readonly Pause[];
  body?: Iterable<Uint8Array | Pause>;
  ending: 'end' | 'cut' | 'stall';
}

export async function readRequest(input: string | URL | Request, init: RequestInit = {}): Promise<SentRequest> {
  const base = input instanceof Request ? input : undefined;
  const body = init.body ?? base?.clone().body;
  return {
    method: (init.method ?? base?.method ?? 'GET').toUpperCase(),
    url: new URL(input instanceof Request ? input.url : input),
    headers: new Headers(init.headers ?? base?.headers),
    body: typeof body === 'string' ? body : await new Response(body).text(),
    signal: init.signal ?? base?.signal,
  };
}

/** Settles as `work` does, or rejects with the abort reason first. */
function orAbort<T>(work: T | PromiseLike<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort));
  });
}

function hold({ until }: Pause, signal: AbortSignal): Promise<unknown> {
  if (typeof until !== 'number') return orAbort(typeof until === 'function' ? until() : until, signal);
  const { promise: elapsed, resolve } = Promise.withResolvers<void>();
  const timer = setTimeout(resolve, until);
  return orAbort(elapsed, signal).finally(() => clearTimeout(timer));
}

const silence = (signal: AbortSignal): Promise<never> => orAbort(new Promise<never>(() => {}), signal);

function playBody(
  { body = [], ending }: Playback,
  over: AbortController,
  wait: (pause: Pause) => Promise<unknown>,
): ReadableStream<Uint8Array> {
  const pieces = body[Symbol.iterator]();
  const { signal } = over;
  return new ReadableStream<Uint8Array>(
    {
      start: (stream) => signal.addEventListener('abort', () => stream.error(signal.reason)),
      async pull(stream) {
        try {
          for (let next = pieces.next(); !next.done; next = pieces.next()) {
            if (!('kind' in next.value)) return stream.enqueue(next.value);
            await wait(next.value);
          }
          if (ending === 'stall') await silence(signal);
          if (ending === 'cut') throw new TypeError('terminated');
          stream.close();
          over.abort();
        } catch (error) {
          over.abort(error);
        }
      },
      cancel: () => over.abort(),
    },
    // Nothing is made ahead of the reader, so a cut cannot discard unread bytes and a slow reader holds the script.
    { highWaterMark: 0 },
  );
}

interface FetchListener {
  /** Hears +1 as an exchange begins and -1 when it is over. */
  onOpen?: (change: 1 | -1) => void;
  onPauseError?: (error: unknown) => void;
}

/** A `fetch` that plays what `answer` gives. */
export function fakeFetch(
  answer: (request: SentRequest) => Playback | Promise<Playback>,
  { onOpen, onPauseError }: FetchListener = {},
): Fetch {
  return async (input, init) => {
    const request = await readRequest(input, init);
    const { signal } = request;
    signal?.throwIfAborted();
    const over = new AbortController();
    const abort = (): void => over.abort(signal?.reason);
    signal?.addEventListener('abort', abort);
    onOpen?.(1);
    over.signal.addEventListener('abort', () => {
      signal?.removeEventListener('abort', abort);
      onOpen?.(-1);
    });
    const wait = async (pause: Pause): Promise<void> => {
      try {
        await hold(pause, over.signal);
      } catch (error) {
        if (!over.signal.aborted) onPauseError?.(error);
        throw error;
      }
    };
    try {
      const playback = await orAbort(answer(request), over.signal);
      for (const pause of playback.before ?? []) await wait(pause);
      over.signal.throwIfAborted();
      const { status, headers, ending } = playback;
      if (status === undefined) throw ending === 'stall' ? await silence(over.signal) : new TypeError('fetch failed');
      if (![204, 205, 304].includes(status)) return new Response(playBody(playback, over, wait), { status, headers });
      over.abort();
      return new Response(null, { status, headers });
    } catch (error) {
      over.abort(error);
      throw error;
    }
  };
}

/** A real SDK client that can reach nothing but `fetch`, and takes no key from the environment. */
export const clientOn = (fetch: Fetch, options?: ClientOptions): Anthropic =>
  new Anthropic({
    apiKey: 'not-a-real-key',
    authToken: null,
    baseURL: 'http://127.0.0.1',
    dangerouslyAllowBrowser: true,
    ...options,
    fetch,
  });
