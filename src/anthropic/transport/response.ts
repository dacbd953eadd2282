import type { IncomingMessage } from 'node:http';
import { sourceOf } from '../exact-response.ts';
import { BodyQueue } from './body-queue.ts';
import { decodersFor } from './decoders.ts';
import type { WireRequest } from './exchange.ts';

const BODILESS_STATUSES: unknown[] = [204, 205, 304];

const queues = new WeakMap<ReadableStream, BodyQueue>();

// A body that is dropped unread would keep its paused connection for good.
const droppedBodies = /* @__PURE__ */ new FinalizationRegistry((queue: BodyQueue) => queue.cancel());

/** The queue behind a body that nothing has read, cloned or replaced. */
export function untouchedQueue({ body, bodyUsed }: Response): BodyQueue | undefined {
  if (!body || body.locked || bodyUsed) return undefined;
  const source = sourceOf(body);
  return source ? untouchedQueue(source) : queues.get(body);
}

/** What `fetch` would give for `reply`. It does not hold the request's body. */
export function toResponse(request: WireRequest, reply: IncomingMessage, redirected: boolean): Response {
  const { url, method, signal } = request;
  const { statusCode: status, statusMessage: statusText } = reply;
  const hasBody = method !== 'HEAD' && !BODILESS_STATUSES.includes(status);
  const decoders = hasBody ? decodersFor(reply.headers['content-encoding']) : [];
  const queue = new BodyQueue(reply, decoders, signal);
  const response = new Response(hasBody ? toWebStream(queue) : null, { status, statusText });
  for (const [name, value = []] of Object.entries(reply.headers)) {
    for (const each of [value].flat()) response.headers.append(name, each);
  }
  return withSource(response, url.origin + url.pathname + url.search, redirected);
}

/** The constructor of `Response` takes neither of these. */
function withSource(response: Response, url: string, redirected: boolean): Response {
  return Object.defineProperties(response, {
    url: { value: url, configurable: true },
    redirected: { value: redirected, configurable: true },
    clone: { value: cloneWithSource, configurable: true, writable: true },
  });
}

function cloneWithSource(this: Response): Response {
  return withSource(Response.prototype.clone.call(this), this.url, this.redirected);
}

/** It reads only on demand, so a reader of the queue pays nothing per chunk for it. */
function toWebStream(queue: BodyQueue): ReadableStream<Uint8Array> {
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const bytes = await queue.take();
    // Copied, because a Buffer may share its memory with unrelated data.
    if (bytes) controller.enqueue(new Uint8Array(bytes));
    else if (queue.outcome?.error === undefined) controller.close();
    else controller.error(queue.outcome.error);
  };
  const stream = new ReadableStream({ pull, cancel: queue.cancel }, { highWaterMark: 0 });
  queues.set(stream, queue);
  droppedBodies.register(stream, queue);
  return stream;
}
