import type { BetaJSONOutputFormat } from '@anthropic-ai/sdk/resources/beta';
import type { Settings } from '../../machines/contract/settings.ts';
import type { Client } from '../anthropic/client.ts';
import { createDefaultClient } from '../anthropic/create-client.ts';
import { DEFAULT_MAX_TOKENS, type ModelSpec, type RequestParams, toSpec } from '../anthropic/models.ts';
import { type ParsedSchema, parseSchema } from '../tools/schema.ts';
import { describeError } from '../../machines/contract/failure.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import { checkToolNames } from '../playbook/tools.ts';
import { toState } from '../tools/state.ts';
import { type Toolset, toToolset } from '../tools/toolset.ts';
import { checkOptions } from './check-options.ts';
import { checkBudget, checkParams } from './check-params.ts';
import type { Instrument } from './create-agent.ts';
import type { Effects } from './effects.ts';
import type { AgentOptions } from './options.ts';
import { outputFormat } from './output-format.ts';

/** Room for the longest summary that is asked for, however short the host wants replies to be. */
const SUMMARY_TOKENS = 8_000;

function initialState(state: unknown): unknown {
  try {
    return state === undefined ? undefined : toState(state);
  } catch (error) {
    throw new ConfigurationError(`state must be JSON, but ${describeError(error)}`);
  }
}

/** What the library's own layers replace to derive a variant of an agent. */
export interface AgentParts {
  effects: Effects;
  instrument?: Instrument | undefined;
  /** What an instrument calls the agent. */
  name?: string | undefined;
}

/** What one `createAgent` call settles for all of its actors. */
export class AgentConfig {
  readonly parts: AgentParts;
  readonly options: AgentOptions;
  readonly settings: Settings;
  /** Absent when a factory makes the tools. */
  readonly toolset: Toolset | undefined;
  readonly output: (ParsedSchema & { format: BetaJSONOutputFormat }) | undefined;
  readonly #fallbacks: ModelSpec[];
  #defaultClient: Client | undefined;

  constructor(options: AgentOptions, parts: AgentParts) {
    checkOptions(options);
    this.parts = parts;
    this.options = { ...options };
    this.#fallbacks = [options.fallbackModel ?? []].flat().map(toSpec);
    this.toolset = typeof options.tools === 'function' ? undefined : toToolset(options.tools ?? []);
    if (options.playbook && this.toolset) checkToolNames(options.playbook, this.toolset);
    for (const { model } of [options, ...this.#fallbacks]) checkParams(this.specFor(model), this.toolset);
    if (options.compaction?.summaryModel)
      checkBudget(this.specFor(toSpec(options.compaction.summaryModel).model, true));
    const output = options.output === undefined ? undefined : parseSchema(options.output, 'output');
    this.output = output && { ...output, format: outputFormat(output.json) };
    this.settings = {
      model: options.model,
      fallbackModels: [...new Set(this.#fallbacks.map(({ model }) => model))],
      maxTurns: options.maxTurns ?? 1_000,
      maxCostUsd: options.maxCostUsd,
      maxRetries: options.maxRetries ?? 10,
      retryDelayMs: options.retryDelayMs ?? 500,
      maxRetryDelayMs: options.maxRetryDelayMs ?? 8_000,
      maxCapacityWaitMs: options.maxCapacityWaitMs ?? 600_000,
      streamingFallback: options.streamingFallback ?? true,
      background: options.priority === 'background',
      retryServerWrites: options.retryServerWrites ?? false,
      maxConcurrency: options.maxConcurrency ?? 10,
      cancelGraceMs: options.cancelGraceMs ?? 2_000,
      closeWaitMs: options.closeWaitMs ?? 4_000,
      lingeringWriteWaitMs: options.lingeringWriteWaitMs ?? 30_000,
      hasPolicy: options.canUseTool !== undefined,
      hasStore: options.store !== undefined,
      maxReviews: options.maxReviews ?? 3,
      hasBeforeTurn: options.beforeTurn !== undefined,
      hasReviewer: options.reviewAnswer !== undefined,
      hasOutput: output !== undefined,
      initialState: initialState(options.state),
      overrides: {},
    };
  }

  with(parts: Partial<AgentParts>, options: AgentOptions = this.options): AgentConfig {
    return new AgentConfig(options, { ...this.parts, ...parts });
  }

  /** Made on first use, so that `createAgent` reads no environment. */
  get defaultClient(): Client {
    this.#defaultClient ??= createDefaultClient();
    return this.#defaultClient;
  }

  /** The settings for `model`: its own, if it is a fallback or writes a summary, laid over the agent's. */
  specFor(model: string, forSummary = false, chosen?: RequestParams): ModelSpec & { maxTokens: number } {
    const { maxTokens = DEFAULT_MAX_TOKENS, contextWindow, compaction } = this.options;
    const params = chosen ? { ...this.options.params, ...chosen } : this.options.params;
    const writer = forSummary && compaction?.summaryModel ? toSpec(compaction.summaryModel) : undefined;
    // A cheaper model may reject the main one's thinking and effort, and a summary needs neither.
    const own =
      writer?.model === model
        ? { ...writer, params: { thinking: undefined, output_config: undefined, ...writer.params } }
        : this.#fallbacks.find((spec) => spec.model === model);
    return {
      model,
      maxTokens: own?.maxTokens ?? (forSummary ? Math.max(maxTokens, SUMMARY_TOKENS) : maxTokens),
      contextWindow: own?.contextWindow ?? contextWindow,
      params: own?.params ? { ...params, ...own.params } : params,
    };
  }
}
