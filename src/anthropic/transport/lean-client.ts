import { Anthropic, AnthropicError, type APIPromise, type ClientOptions } from '@anthropic-ai/sdk';
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import { EventIterator } from './event-iterator.ts';
import { encodeJsonBody, hasImmutableField } from './json-body.ts';
import { leanFetch } from './lean-fetch.ts';
import { untouchedQueue } from './response.ts';

type BuildRequest = Anthropic['buildRequest'];
type ResponseProps = Parameters<Parameters<APIPromise<unknown>['_thenUnwrap']>[0]>[1];

/** The SDK's client on `leanFetch`. A subclass, so that the copies that `withOptions` makes are lean as well. */
export class LeanClient extends Anthropic {
  readonly #ownsFetch: boolean;

  constructor(options: ClientOptions) {
    const fetch = options.fetch ?? leanFetch;
    super({ ...options, fetch });
    this.#ownsFetch = fetch === leanFetch;
  }

  override post<Reply>(path: string, options?: Parameters<Anthropic['post']>[1]): APIPromise<Reply> {
    const reply = super.post<Reply>(path, options);
    if (!this.#ownsFetch || !options || !('stream' in options) || !options.stream) return reply;
    return reply._thenUnwrap((data, props) => {
      if (data instanceof Stream) readFromQueue(data, props);
      return data;
    });
  }

  override async buildRequest(...[options, attempt]: Parameters<BuildRequest>): ReturnType<BuildRequest> {
    const { body } = options;
    // Middleware, a host's fetch and a host's dispatcher all expect a JSON body to be a string.
    const bodyIsSeen =
      this.middleware.length || options.middleware?.length || this.fetchOptions || options.fetchOptions;
    if (!this.#ownsFetch || bodyIsSeen || !hasImmutableField(body)) return super.buildRequest(options, attempt);

    const built = await super.buildRequest({ ...options, body: {} }, attempt);
    built.req.body = encodeJsonBody(body);
    return built;
  }
}

/** Replaces the stream's iterator in place, as the SDK's tracing does after this. */
function readFromQueue(
  stream: Stream<unknown>,
  { response, controller, streamIdleTimeout, options }: ResponseProps,
): void {
  const iterateStock = stream[Symbol.asyncIterator].bind(stream);
  let consumed = false;
  stream[Symbol.asyncIterator] = () => {
    if (consumed) throw new AnthropicError('Cannot iterate over a consumed stream, use `.tee()` to split the stream.');
    const queue = untouchedQueue(response);
    if (!queue) return iterateStock();
    consumed = true;
    return new EventIterator({
      queue,
      stock: iterateStock(),
      controller,
      idleTimeout: streamIdleTimeout,
      joinsDeltas: hasImmutableField(options.body),
    });
  };
}
