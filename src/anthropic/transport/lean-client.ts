import { Anthropic, type APIPromise, type ClientOptions } from '@anthropic-ai/sdk';
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import { isOwnMiddleware } from '../middleware.ts';
import { readFrames } from './frame-reader.ts';
import { hasImmutableField, JsonBody } from './json-body.ts';
import { leanFetch } from './lean-fetch.ts';

type BuildRequest = Anthropic['buildRequest'];

/** The SDK's client on `leanFetch`. A subclass, so that the copies that `withOptions` makes are lean as well. */
export class LeanClient extends Anthropic {
  readonly #ownsFetch: boolean;

  constructor(options: ClientOptions) {
    const fetch = options.fetch ?? leanFetch;
    super({ ...options, fetch });
    this.#ownsFetch = fetch === leanFetch;
  }

  /** The reader is chosen here and not by the agent, so that a host's wrapper of `create` still sees the events. */
  override post<Reply>(path: string, options?: Parameters<Anthropic['post']>[1]): APIPromise<Reply> {
    const reply = super.post<Reply>(path, options);
    if (!options || !('stream' in options) || !options.stream || !hasImmutableField(options.body)) return reply;
    const { streamIdleTimeout = this.streamIdleTimeout } = options;
    const useFrameReader = (stream: unknown): void => {
      // A stream with an iterator of its own is being watched, as it is when the request is traced.
      if (!(stream instanceof Stream) || Object.hasOwn(stream, Symbol.asyncIterator)) return;
      const sdkEvents = { [Symbol.asyncIterator]: stream[Symbol.asyncIterator].bind(stream) };
      stream[Symbol.asyncIterator] = () =>
        readFrames(reply.asResponse(), sdkEvents, stream.controller, streamIdleTimeout);
    };
    // The caller gets the failure from `reply`.
    reply.then(useFrameReader, () => {});
    return reply;
  }

  override async buildRequest(...[options, attempt]: Parameters<BuildRequest>): ReturnType<BuildRequest> {
    const { body, middleware, fetchOptions } = options;
    // Middleware, a host's fetch and a host's dispatcher all expect a JSON body to be a string.
    const hostSeesBody =
      !this.#ownsFetch ||
      this.middleware.length ||
      middleware?.some((step) => !isOwnMiddleware(step)) ||
      this.fetchOptions ||
      fetchOptions;
    if (hostSeesBody || !hasImmutableField(body)) return super.buildRequest(options, attempt);
    // Not a copy: the SDK notes under this very object that a cached token was used, to drop the token after a 401.
    options.body = {};
    const building = super.buildRequest(options, attempt);
    options.body = body;
    const built = await building;
    Object.assign(built.req, { body: new JsonBody(body) });
    return built;
  }
}
