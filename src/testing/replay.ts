import type Anthropic from '@anthropic-ai/sdk';
import type { ClientOptions } from '@anthropic-ai/sdk';
import { assertCassette, type Cassette, type Exchange, type RecordedRequest } from './cassette.ts';
import { firstDifference } from './difference.ts';
import { clientOn, type Fetch, fakeFetch, type Playback } from './fake-fetch.ts';
import { badRequest } from './faults.ts';
import { playRaw } from './playback.ts';
import { ExpectedProbes, leadsToProbe } from './probe.ts';
import { publicRequest, redactJson } from './redact.ts';
import { type Pause, pause } from './script.ts';

export interface ReplayOptions {
  /** Wait as long as the recording did, before the headers and each chunk. Default: false. */
  timing?: boolean;
  /** SDK options for `client`. */
  clientOptions?: ClientOptions;
}

export interface Replay {
  readonly fetch: Fetch;
  /** A real SDK client on `fetch`. */
  readonly client: Anthropic;
  /** Recorded exchanges that no request has asked for yet. */
  readonly remaining: number;
}

/** The host, and a gateway's path prefix, say where a request went and not what it asked. */
function differenceFrom(recorded: RecordedRequest, sent: RecordedRequest): string | undefined {
  const comparable = ({ method, url, headers, body }: RecordedRequest): unknown => ({
    method,
    path: new URL(url).pathname.replace(/^.*(?=\/v1\/)/, ''),
    'anthropic-beta': headers['anthropic-beta'],
    body,
  });
  return firstDifference(comparable(recorded), comparable(sent));
}

function playExchange({ response, ending }: Exchange, timing: boolean): Playback {
  const wait = ({ afterMs }: { afterMs: number }): Pause[] => (timing && afterMs > 0 ? [pause(afterMs)] : []);
  // An abort was the client's doing, so the replay waits for the client to do it again.
  const how = ending.how === 'abort' ? 'stall' : ending.how;
  if (!response) return { before: wait(ending), ending: how };
  const encoder = new TextEncoder();
  const body = [...response.chunks.flatMap((chunk) => [...wait(chunk), encoder.encode(chunk.text)]), ...wait(ending)];
  return { status: response.status, headers: response.headers, before: wait(response), body, ending: how };
}

/** Answers each request with the first unused exchange that recorded the same one. Anything else gets a 400. */
export function replay(cassette: Cassette, { timing = false, clientOptions }: ReplayOptions = {}): Replay {
  assertCassette(cassette);
  const unused = [...cassette.exchanges];
  const secrets = new Set<string>();
  const probes = new ExpectedProbes<() => Playback>();
  let count = 0;

  function refuse(request: RecordedRequest): () => Playback {
    const problem = unused[0]
      ? `differs from the cassette at ${differenceFrom(unused[0].request, request)}`
      : `came after all ${cassette.exchanges.length} exchanges of the cassette were used`;
    const refusal = badRequest(`Request ${count} ${problem}`);
    return () => playRaw(refusal);
  }

  const fetch = fakeFetch((sent) => {
    count++;
    const request = redactJson(publicRequest(sent, secrets), secrets);
    const at = unused.findIndex((exchange) => differenceFrom(exchange.request, request) === undefined);
    const [match] = at < 0 ? [] : unused.splice(at, 1);
    // A probe that the cassette lacks gets the refusal that led to it, so the run ends as it was recorded.
    const sameRefusal = probes.take(request.body);
    const play = match ? (): Playback => playExchange(match, timing) : (sameRefusal ?? refuse(request));
    const playback = play();
    if (!sameRefusal && leadsToProbe(playback.status)) probes.expect(request.body, play);
    return playback;
  });
  return {
    fetch,
    client: clientOn(fetch, clientOptions),
    get remaining() {
      return unused.length;
    },
  };
}
