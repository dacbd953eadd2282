import { Anthropic, type APIPromise, type ClientOptions } from '@anthropic-ai/sdk';
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import { agentStream, type BuiltRequest, type FinalOptions, type ResponseProps } from './agent-stream.ts';
import { EventIterator, onlyOnce } from './event-iterator.ts';
import { hasImmutableField, JsonBody } from './json-body.ts';
import { leanFetch } from './lean-fetch.ts';
import { untouchedQueue } from './response.ts';

type Options = Omit<FinalOptions, 'method' | 'path'>;

/** The SDK's client on `leanFetch`. A subclass, so that the copies that `withOptions` makes are lean as well. */
export class LeanClient extends Anthropic {
  readonly #ownsFetch: boolean;

  constructor(options: ClientOptions) {
    const fetch = options.fetch ?? leanFetch;
    super({ ...options, fetch });
    this.#ownsFetch = fetch === leanFetch;
  }

  override post<Reply>(path: string, options?: Parameters<Anthropic['post']>[1]): APIPromise<Reply> {
    if (!this.#ownsFetch || !options || !('stream' in options) || !options.stream) return super.post(path, options);
    if (this.#isRoutine(options) && hasImmutableField(options.body) && !this.#showsBody(options)) {
      const final: FinalOptions = { method: 'post', path, ...options };
      return agentStream(this, final, this.#prepare(final));
    }
    return super.post<Reply>(path, options)._thenUnwrap((data, props) => {
      if (data instanceof Stream) readFromQueue(data, props);
      return data;
    });
  }

  override async buildRequest(...[options, attempt]: Parameters<Anthropic['buildRequest']>): Promise<BuiltRequest> {
    const { body } = options;
    if (this.#showsBody(options) || !hasImmutableField(body)) return super.buildRequest(options, attempt);
    // Not a copy: the SDK notes under this very object that a cached token was used, to drop the token after a 401.
    options.body = {};
    const building = super.buildRequest(options, attempt);
    options.body = body;
    const built = await building;
    Object.assign(built.req, { body: new JsonBody(body) });
    return built;
  }

  /** Middleware, a host's fetch and a host's dispatcher all expect a JSON body to be a string. */
  #showsBody({ middleware, fetchOptions }: Options): boolean {
    return Boolean(
      !this.#ownsFetch || this.middleware.length || middleware?.length || this.fetchOptions || fetchOptions,
    );
  }

  /** The SDK would neither trace, log nor repeat this request, and building it runs no code of the host's. */
  #isRoutine(options: Options): boolean {
    const isTraced = '__span' in options && options.__span;
    const isLogged = this.logLevel === 'info' || this.logLevel === 'debug';
    return !isTraced && !isLogged && options.maxRetries === 0 && typeof this.apiKey === 'string';
  }

  async #prepare(options: FinalOptions): Promise<BuiltRequest> {
    await this.prepareOptions(options);
    const built = await this.buildRequest(options);
    await this.prepareRequest(built.req, { url: built.url, options });
    return built;
  }
}

/** Replaces the stream's iterator in place, as the SDK's tracing does after this. */
function readFromQueue(
  stream: Stream<unknown>,
  { response, controller, streamIdleTimeout: idleTimeout, options }: ResponseProps,
): void {
  const stock = stream[Symbol.asyncIterator].bind(stream);
  stream[Symbol.asyncIterator] = onlyOnce(() => {
    const queue = untouchedQueue(response);
    const joinsDeltas = hasImmutableField(options.body);
    return queue
      ? new EventIterator({ queue, stock, controller, idleTimeout, joinsDeltas, sdkHoldsSignal: true })
      : stock();
  });
}
