import type { Cassette, Exchange } from './cassette.ts';
import { type Fetch, readRequest } from './fake-fetch.ts';
import { keptHeaders, publicRequest, redactChunks, redactJson } from './redact.ts';

export interface Recorder {
  /** Give this to the SDK client as its `fetch`. */
  readonly fetch: Fetch;
  /** A copy of what has been recorded so far, as plain JSON without credentials. */
  cassette: () => Cassette;
}

/** Each call gives the whole milliseconds since the one before, without drift. */
function stopwatch(): () => number {
  let last = Math.round(performance.now());
  return () => {
    const before = last;
    last = Math.round(performance.now());
    return last - before;
  };
}

interface BodyListener {
  onText: (text: string) => void;
  onEnd: (how: Exchange['ending']['how']) => void;
}

function tap(body: ReadableStream<Uint8Array>, { onText, onEnd }: BodyListener): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  return new ReadableStream<Uint8Array>(
    {
      async pull(stream) {
        const { done, value } = await reader.read().catch((error: unknown) => {
          onEnd('cut');
          throw error;
        });
        onText(decoder.decode(value, { stream: !done }));
        if (!done) return stream.enqueue(value);
        onEnd('end');
        stream.close();
      },
      cancel(reason) {
        onEnd('abort');
        return reader.cancel(reason);
      },
    },
    // Reading ahead would take away the client's backpressure, and record what it never saw.
    { highWaterMark: 0 },
  );
}

function redactExchange({ request, response, ending }: Exchange, secrets: Set<string>): Exchange {
  if (response?.headers['content-type']?.includes('vnd.amazon.eventstream'))
    throw new Error(`A cassette holds only text, but ${request.url} answered with a binary event stream`);
  return {
    request: redactJson(request, secrets),
    ...(response && {
      response: {
        ...response,
        headers: redactJson(response.headers, secrets),
        chunks: redactChunks(response.chunks, secrets),
      },
    }),
    ending: { ...ending },
  };
}

/** Wraps `upstream` (default: the global `fetch`) and notes each exchange. The client sees the responses unchanged. */
export function record(upstream: Fetch = globalThis.fetch): Recorder {
  const exchanges: Exchange[] = [];
  const secrets = new Set<string>();

  const fetch: Fetch = async (input, init) => {
    // Reading a streamed upload would use it up.
    if (init?.body instanceof ReadableStream) throw new TypeError('record() cannot record a streamed request body');
    const sent = await readRequest(input, init);
    // The SDK renews its access token through the same fetch, and that exchange is all credentials.
    if (sent.url.pathname.endsWith('/oauth/token')) return upstream(input, init);
    sent.signal?.throwIfAborted();

    const exchange: Exchange = { request: publicRequest(sent, secrets), ending: { afterMs: 0, how: 'abort' } };
    exchanges.push(exchange);
    const lap = stopwatch();
    let ended = false;
    const onEnd: BodyListener['onEnd'] = (how) => {
      if (!ended) exchange.ending = { afterMs: lap(), how: sent.signal?.aborted ? 'abort' : how };
      ended = true;
    };
    const response = await upstream(input, init).catch((error: unknown) => {
      onEnd('cut');
      throw error;
    });

    const { status, statusText, headers, body } = response;
    const chunks: { afterMs: number; text: string }[] = [];
    exchange.response = { afterMs: lap(), status, headers: keptHeaders(headers), chunks };
    if (!body) {
      onEnd('end');
      return response;
    }
    const onText = (text: string): void => {
      if (text) chunks.push({ afterMs: lap(), text });
    };
    return new Response(tap(body, { onText, onEnd }), { status, statusText, headers });
  };

  return { fetch, cassette: () => ({ version: 1, exchanges: exchanges.map((one) => redactExchange(one, secrets)) }) };
}
