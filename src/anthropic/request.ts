import type { BetaJSONOutputFormat, BetaMessageParam } from '@anthropic-ai/sdk/resources/beta';
import type { ModelRequest } from '../../machines/turn/contract.ts';
import { type CacheTtl, type Prompt, withCacheMarkers } from './cache-markers.ts';
import type { ModelCall } from './call-model.ts';
import { containerParam, runsCode } from './container.ts';
import { DEFAULT_MAX_TOKENS, type ModelSpec, type RequestParams } from './models.ts';
import { keyOfTool } from './tool-mentions.ts';
import { markImmutable } from './transport/immutable.ts';

export interface RequestSetup extends Omit<Prompt, 'messages'> {
  /** Those of `tools` that the model may call, if it is not all. */
  offered?: Prompt['tools'] | undefined;
  spec: ModelSpec;
  cache: CacheTtl | false;
  format: BetaJSONOutputFormat | undefined;
}

/** Under this beta an MCP server has no entry in `tools`. */
const MCP_WITHOUT_TOOLSETS = 'mcp-client-2025-04-04';

/** `params` are written for the agent's own tools, and the API refuses those that need one which `configure` removed. */
function forTools(params: RequestParams, tools: Prompt['tools']): RequestParams {
  const has = (key: string): boolean => tools.some((tool) => keyOfTool(tool) === key);
  const { tool_choice: choice, mcp_servers: servers, betas } = params;
  const kept = servers?.filter(({ name }) => has(name) || betas?.includes(MCP_WITHOUT_TOOLSETS));
  return {
    ...params,
    tool_choice: choice?.type === 'tool' && !has(choice.name) ? undefined : choice,
    mcp_servers: kept?.length ? kept : undefined,
    container: tools.some(runsCode) ? params.container : undefined,
  };
}

/** A summary is free text. The tools stay, or the thinking would be lost, and a change of `tool_choice` would void the cache. */
function forSummary(params: RequestParams, hasTools: boolean, readsCache: boolean): RequestParams {
  const { format: _, ...outputConfig } = params.output_config ?? {};
  return {
    ...params,
    stop_sequences: undefined,
    output_format: undefined,
    output_config: Object.keys(outputConfig).length > 0 ? outputConfig : undefined,
    tool_choice: readsCache ? params.tool_choice : hasTools ? { type: 'none' } : undefined,
    // It would mark the question, which no later request has.
    cache_control: undefined,
  };
}

export function buildRequest(
  { model, messages, container, purpose, settings, cachedMessages }: ModelRequest,
  setup: RequestSetup,
): ModelCall['params'] {
  const { spec, cache, format } = setup;
  const own = { ...spec.params, ...(format && { output_config: { ...spec.params?.output_config, format } }) };
  const usable = (setup.offered ?? settings.overrides.tools) ? forTools(own, setup.offered ?? setup.tools) : own;
  const params =
    purpose === 'summary' ? forSummary(usable, setup.tools.length > 0, cachedMessages !== undefined) : usable;
  const worthCaching = purpose === 'summary' ? (cachedMessages ?? 0) : messages.length;
  const whole = { tools: setup.tools, system: setup.system, messages };
  const prompt = withCacheMarkers(whole, cache, params.cache_control, worthCaching);
  return {
    ...params,
    // An empty list would be sent as an empty header, which the API rejects.
    betas: params.betas?.length ? params.betas : undefined,
    container: containerParam(params.container, container, setup.tools, messages),
    model,
    max_tokens: spec.maxTokens ?? DEFAULT_MAX_TOKENS,
    ...(prompt.tools.length > 0 ? { tools: markImmutable([...prompt.tools]) } : { tool_choice: undefined }),
    ...(prompt.system.length > 0 && { system: markImmutable([...prompt.system]) }),
    // The SDK's type also ties the kinds of block to the role, which the repair of a history has seen to.
    messages: markImmutable([...prompt.messages] as BetaMessageParam[]),
  };
}
