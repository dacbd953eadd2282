import type Anthropic from '@anthropic-ai/sdk';
import type { ClientOptions } from '@anthropic-ai/sdk';
import { SUMMARY_QUESTION } from '../integration.ts';
import { composeReply } from './compose-reply.ts';
import { clientOn, type Fetch, fakeFetch, type Playback, type SentRequest } from './fake-fetch.ts';
import { badRequest, faults } from './faults.ts';
import { fingerprint } from './fingerprint.ts';
import { isBlankText } from './history-rules.ts';
import { playRaw, playStreamed, playWhole, type Split } from './playback.ts';
import { ExpectedProbes, leadsToProbe } from './probe.ts';
import { createPromptCache, type Lookup } from './prompt-cache.ts';
import { checkRateLimits, Limiter, type RateLimits } from './rate-limits.ts';
import {
  blocksOf,
  isBlock,
  isModelRequest,
  isThinking,
  type ModelRequest,
  parseJson,
  promptParts,
  type WireBlock,
} from './request.ts';
import { brokenRequestRule } from './request-rules.ts';
import { isScriptBlock, type Reply, reply, type Script, type ScriptContent, type Step } from './script.ts';
import { promptTokens } from './tokens.ts';

export interface ScriptedModelOptions {
  /** SDK options for `client`, such as `streamIdleTimeout`. */
  clientOptions?: ClientOptions;
  /** Refuse a prompt of more tokens than this. Default: no limit. */
  contextWindow?: number;
  /** Replaces the built-in estimate of a request's input tokens. */
  countTokens?: (request: ModelRequest) => number;
  /** False plays a model or a gateway that refuses messages with the role `system`. Default: true. */
  systemMessages?: boolean;
  /** Report cache reads and writes in `usage`. Default: false. */
  simulateCache?: boolean;
  /** Refuse what exceeds these with a 429, which uses up no step. Default: no limits. */
  rateLimits?: RateLimits;
  /** False leaves `requests` empty, for long runs. Default: true. */
  keepRequests?: boolean;
  /** Chooses the chunk boundaries. Default: one event a chunk. */
  split?: Split;
}

export interface ScriptedModel {
  readonly fetch: Fetch;
  /** A real SDK client on `fetch`. */
  readonly client: Anthropic;
  /** The bodies of the accepted requests. */
  readonly requests: ModelRequest[];
  /** For each refused request, the rule that it broke. */
  readonly rejected: string[];
  /** How many requests `rateLimits` has refused. */
  readonly rateLimited: number;
  /** Responses that have not yet ended, been cut, been aborted or been cancelled. */
  readonly open: number;
}

const isContent = (step: Step): step is ScriptContent => typeof step === 'string' || Array.isArray(step);

/** An `error` event can refuse a request too, inside a 200. */
const refusesInStream = (step: Step): step is Reply =>
  !isContent(step) &&
  step.kind === 'reply' &&
  typeof step.fault?.how === 'object' &&
  step.fault.how.type === 'invalid_request_error';

/** A request that has passed the rules. */
interface Arrival {
  request: ModelRequest;
  lookup: Lookup;
  limiter?: Limiter | undefined;
}

const uncached = (tokens: number): Lookup => ({
  usage: { input_tokens: tokens, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 },
  begin() {},
});

/** Calls `begin` when the client is handed the first bytes. */
function* beginning(body: NonNullable<Playback['body']>, begin: () => void): NonNullable<Playback['body']> {
  let hasBegun = false;
  for (const piece of body) {
    if (!hasBegun && !('kind' in piece)) begin();
    hasBegun ||= !('kind' in piece);
    yield piece;
  }
}

/** A fault in the script becomes a 400: if `fetch` threw, the client would take it for the network and retry. */
export async function nextStep(script: Script, request: ModelRequest, index: number): Promise<Step> {
  if (typeof script !== 'function')
    return (
      script[index] ?? badRequest(`The script ran out: request ${index + 1} came after its ${script.length} steps`)
    );
  const results = promptParts(request).filter(
    (part): part is WireBlock => isBlock(part) && part.type === 'tool_result',
  );
  const isSummary = blocksOf(request.messages.findLast(({ role }) => role !== 'system')?.content).some(({ text }) =>
    String(text).includes(SUMMARY_QUESTION),
  );
  try {
    return (
      (await script(request, { index, results, isSummary })) ??
      badRequest(`The script gave no step for request ${index + 1}`)
    );
  } catch (error) {
    return badRequest(`The script threw on request ${index + 1}: ${String(error)}`);
  }
}

/** A strict Messages API at the `fetch` level, which answers each request with the next step of `script`. */
export function scriptedModel(script: Script, options: ScriptedModelOptions = {}): ScriptedModel {
  if (typeof script !== 'function' && !Array.isArray(script))
    throw new TypeError('script must be a list of steps, or a function that gives a step.');
  const { contextWindow = Infinity, countTokens = promptTokens, keepRequests = true, split, systemMessages } = options;
  const { rateLimits } = options;
  if (rateLimits) checkRateLimits(rateLimits);
  const cache = options.simulateCache ? createPromptCache() : undefined;
  const limiters = new Map<string, Limiter>();
  const requests: ModelRequest[] = [];
  const rejected: string[] = [];
  const pausedAt = new Set<number>();
  const endedPausedReply = (block: WireBlock): boolean => pausedAt.has(fingerprint(block));
  let received = 0;
  let accepted = 0;
  let open = 0;
  let rateLimited = 0;
  let pauseFailure: string | undefined;

  const probes = new ExpectedProbes<(probe: Arrival) => Playback>();

  function playReply(step: Reply, { request, lookup, limiter }: Arrival, index: number): Playback {
    const composed = composeReply(step, request, index, lookup.usage);
    limiter?.noteOutput(Number(composed.message.usage.output_tokens));
    if (step.stopReason === 'pause_turn' || step.stopReason === 'compaction') {
      // A client has to drop blank text, and may drop thinking from the end.
      const kept = composed.message.content.filter((block) => !isBlankText(block));
      for (const last of [kept.at(-1), kept.findLast((block) => !isThinking(block))]) pausedAt.add(fingerprint(last));
    }
    const playback = (request.stream ? playStreamed : playWhole)(composed, step, split);
    const isWritten = cache && playback.status === 200;
    return isWritten ? { ...playback, body: beginning(playback.body ?? [], lookup.begin) } : playback;
  }

  function play(step: Step, arrival: Arrival, index: number): Playback {
    const full = isContent(step) ? reply(step) : step;
    if (full.kind === 'raw') return playRaw(full, split);
    if (full.kind === 'unreachable') return { ending: 'cut' };
    if (full.kind !== 'reply')
      return playRaw(badRequest(`Step ${index + 1} of the script is a lone block: put it in a list`));
    if (full.blocks.every(isScriptBlock)) return playReply(full, arrival, index);
    return playRaw(badRequest(`Step ${index + 1} of the script holds what is no block: a fault is a step of its own`));
  }

  async function answer({ method, url, headers, body }: SentRequest): Promise<Playback> {
    if (method !== 'POST' || !url.pathname.endsWith('/v1/messages'))
      return playRaw(faults.status(404, 'not_found_error', `The scripted model has no ${method} ${url.pathname}`));
    // The client took it for a broken connection, so its retry would hide a failed assertion.
    if (pauseFailure) return playRaw(badRequest(pauseFailure));
    const request = parseJson(body);
    const answerProbe = probes.take(request);
    const reject = (rule: string): Playback => {
      if (!answerProbe) {
        rejected.push(rule);
        probes.expect(request, (probe) => play('OK', probe, accepted));
      }
      return playRaw(badRequest(rule));
    };
    const broken = brokenRequestRule(request, { headers, endedPausedReply, systemMessages });
    if (broken !== undefined || !isModelRequest(request)) return reject(String(broken));
    const tokens = countTokens(request);
    if (tokens > contextWindow) return reject(`prompt is too long: ${tokens} tokens > ${contextWindow} maximum`);
    const lookup = cache?.(request, tokens) ?? uncached(tokens);
    if (answerProbe) return answerProbe({ request, lookup });
    const limiter = rateLimits && limiters.getOrInsertComputed(request.model, () => new Limiter(rateLimits));
    const tooMany = limiter?.admit(tokens - lookup.usage.cache_read_input_tokens);
    if (tooMany) {
      rateLimited += 1;
      return playRaw(tooMany);
    }
    const limits = limiter?.headers;

    if (keepRequests) requests.push(request);
    const index = accepted++;
    const step = await nextStep(script, request, index);
    const playback = play(step, { request, lookup, limiter }, index);
    const refusal = refusesInStream(step) ? { ...step, blocks: [] } : leadsToProbe(playback.status) && step;
    if (refusal) probes.expect(request, (probe) => play(refusal, probe, index));
    return { ...playback, headers: { ...limits, ...playback.headers } };
  }

  const fetch = fakeFetch(
    async (request) => {
      const id = `req_${++received}`;
      const playback = await answer(request);
      return { ...playback, headers: { 'request-id': id, ...playback.headers } };
    },
    {
      onOpen: (change) => (open += change),
      onPauseError: (error) => (pauseFailure ??= `A pause of the script threw: ${String(error)}`),
    },
  );
  return {
    fetch,
    client: clientOn(fetch, options.clientOptions),
    requests,
    rejected,
    get rateLimited() {
      return rateLimited;
    },
    get open() {
      return open;
    },
  };
}
