import { type Anthropic, APIConnectionTimeoutError, APIPromise } from '@anthropic-ai/sdk';
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import { EventIterator, onlyOnce } from './event-iterator.ts';
import { receive, toWireRequest } from './lean-fetch.ts';
import { type Received, toResponse } from './response.ts';

export type ResponseProps = Awaited<ConstructorParameters<typeof APIPromise>[1]>;
export type FinalOptions = ResponseProps['options'];
export type BuiltRequest = Awaited<ReturnType<Anthropic['buildRequest']>>;

/** What the SDK's promise holds of a reply. The agent wants only its events, so the `Response` is made on demand. */
class Opened implements ResponseProps {
  readonly options: FinalOptions;
  readonly controller: AbortController;
  readonly received: Received;
  readonly errorOptions: NonNullable<ResponseProps['errorOptions']>;
  // Only the SDK's logging reads these, and a client that logs requests does not come this way.
  readonly requestLogID = '';
  readonly retryOfRequestLogID = undefined;
  readonly startTime = 0;
  #response: Response | undefined;

  constructor(options: FinalOptions, controller: AbortController, received: Received, query: string) {
    this.options = options;
    this.controller = controller;
    this.received = received;
    // As in the SDK, the query is the request's own: that of a redirect can hold a secret.
    this.errorOptions = {
      request: { method: options.method, url: received.url.origin + received.url.pathname + query },
    };
  }

  get response(): Response {
    return (this.#response ??= toResponse(this.received));
  }
}

/** The SDK is shown the outcome as that of its own `fetch`, and so throws what it would have thrown. */
function failAsSdk(
  client: Anthropic,
  options: FinalOptions,
  sent: Promise<Received>,
  abort: () => void,
): Promise<never> {
  const fetch = (_: unknown, init?: RequestInit): Promise<Response> => {
    init?.signal?.addEventListener('abort', abort);
    return sent.then(toResponse);
  };
  return client.withOptions({ fetch }).request<never>({ ...options, body: undefined });
}

async function open(client: Anthropic, options: FinalOptions, building: Promise<BuiltRequest>): Promise<Opened> {
  const { req, url, timeout } = await building;
  const { signal } = options;
  const controller = new AbortController();
  const request = toWireRequest(url, { ...req, signal: controller.signal });
  // The SDK refuses both without sending anything.
  if (!request || signal?.aborted) return client.request<never>(options);

  const abort = (): void => controller.abort();
  const letGo = (): void => signal?.removeEventListener('abort', abort);
  signal?.addEventListener('abort', abort);
  const timer = setTimeout(abort, timeout);
  const sent = receive(request);
  const received = await sent.catch(letGo);
  clearTimeout(timer);
  if (!received && controller.signal.aborted && !signal?.aborted) {
    throw new APIConnectionTimeoutError({
      message: `Request to ${request.url.host} timed out after ${timeout / 1000}s`,
    });
  }
  if (!received) return failAsSdk(client, options, sent, abort);

  received.queue.whenFinished(letGo);
  const { status } = received.reply;
  return status >= 200 && status < 300
    ? new Opened(options, controller, received, request.url.search)
    : failAsSdk(client, options, sent, abort);
}

function toStream(client: Anthropic, opened: Opened): Stream<unknown> {
  const { options, controller, received, errorOptions } = opened;
  const { streamIdleTimeout: idleTimeout = client.streamIdleTimeout } = options;
  const stock = (): AsyncIterator<unknown> =>
    Stream.fromSSEResponse(opened.response, controller, client, errorOptions, idleTimeout)[Symbol.asyncIterator]();
  const feed = { queue: received.queue, stock, controller, idleTimeout, joinsDeltas: true, sdkHoldsSignal: false };
  return new Stream(
    onlyOnce(() => new EventIterator(feed)),
    controller,
    client,
  );
}

/**
 * One streamed request of the agent's, which the SDK has built and would send only once. A reply that succeeds skips the
 * SDK's `Response`, web stream and signals. The promise, the stream and the errors are still the SDK's own.
 */
export function agentStream<Reply>(
  client: Anthropic,
  options: FinalOptions,
  building: Promise<BuiltRequest>,
): APIPromise<Reply> {
  const opening = open(client, options, building);
  return new APIPromise<Reply>(client, opening, async () => toStream(client, await opening) as never);
}
