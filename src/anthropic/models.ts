import type { RequestParams } from '../../machines/contract/commands.ts';

export type { RequestParams };

/** A model with settings of its own. They are laid over the agent's, and `undefined` in `params` removes one. */
export interface ModelSpec {
  model: string;
  maxTokens?: number | undefined;
  contextWindow?: number | undefined;
  params?: RequestParams | undefined;
}

export const DEFAULT_MAX_TOKENS = 32_000;

/** Not anchored, since platforms put prefixes and versions around the id. */
const MILLION_TOKEN_MODELS = /claude-(opus-(4-[678]|5)|sonnet-(4-6|5)|fable-5|mythos-5(?!-\d\b)|haiku-5)(?!\d)/;

export const knownWindow = (model: string): number => (MILLION_TOKEN_MODELS.test(model) ? 1_000_000 : 200_000);

export const toSpec = (model: string | ModelSpec): ModelSpec => (typeof model === 'string' ? { model } : model);
