import { BodyQueue } from './body-queue.ts';
import { decodersFor } from './decoders.ts';
import type { WireReply, WireRequest } from './exchange.ts';

const BODILESS_STATUSES = new Set([204, 205, 304]);

const queues = new WeakMap<ReadableStream, BodyQueue>();

// A body that is dropped unread would keep its paused connection for good.
const droppedBodies = /* @__PURE__ */ new FinalizationRegistry((queue: BodyQueue) => queue.cancel(undefined));

/** The queue behind a body that nothing has read, cloned or replaced. */
export function untouchedQueue({ body, bodyUsed }: Response): BodyQueue | undefined {
  return body && !body.locked && !bodyUsed ? queues.get(body) : undefined;
}

/** A reply whose body is being read into `queue`. It does not hold the request's body. */
export interface Received {
  url: URL;
  redirected: boolean;
  reply: WireReply;
  hasBody: boolean;
  queue: BodyQueue;
}

export function openBody({ url, method, signal }: WireRequest, reply: WireReply, redirected: boolean): Received {
  const hasBody = method !== 'HEAD' && !BODILESS_STATUSES.has(reply.status);
  const decoders = hasBody ? decodersFor(reply.headers['content-encoding']?.toString() ?? null) : [];
  return { url, redirected, reply, hasBody, queue: new BodyQueue(reply.body, decoders, signal) };
}

/** A real `Response`. Its web stream reads only on demand, so a reader of the queue pays nothing per chunk for it. */
export function toResponse({ url, redirected, reply, hasBody, queue }: Received): Response {
  const { status, statusText } = reply;
  const response = new Response(hasBody ? toWebStream(queue) : null, { status, statusText });
  const { headers } = response;
  for (const [name, value = []] of Object.entries(reply.headers)) {
    if (typeof value === 'string') headers.append(name, value);
    else for (const each of value) headers.append(name, each);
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

function toWebStream(queue: BodyQueue): ReadableStream<Uint8Array> {
  const stream = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        let bytes = queue.take();
        while (!bytes && !queue.outcome) {
          await queue.arrival();
          bytes = queue.take();
        }
        // Copied, because a Buffer may share its memory with unrelated data.
        if (bytes) controller.enqueue(new Uint8Array(bytes));
        else if (queue.outcome?.failed) controller.error(queue.outcome.error);
        else controller.close();
      },
      cancel: (reason) => queue.cancel(reason),
    },
    { highWaterMark: 0 },
  );
  queues.set(stream, queue);
  droppedBodies.register(stream, queue);
  return stream;
}
