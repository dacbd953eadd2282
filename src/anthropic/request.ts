import type { BetaJSONOutputFormat, BetaMessageParam } from '@anthropic-ai/sdk/resources/beta';
import type { Container } from '../../machines/messages/messages.ts';
import type { ModelRequest } from '../../machines/turn/contract.ts';
import { type CacheTtl, type Prompt, withCacheMarkers } from './cache-markers.ts';
import type { ModelCall } from './call-model.ts';
import { DEFAULT_MAX_TOKENS, type ModelSpec, type RequestParams } from './models.ts';
import { markImmutable } from './transport/immutable.ts';

export interface RequestSetup extends Omit<Prompt, 'messages'> {
  spec: ModelSpec;
  cache: CacheTtl | false;
  format: BetaJSONOutputFormat | undefined;
}

function containerParam(own: RequestParams['container'], last: Container | undefined): RequestParams['container'] {
  if (!last || Date.parse(last.expires_at ?? '') <= Date.now()) return own;
  return own && typeof own === 'object' ? { ...own, id: last.id } : last.id;
}

/** A summary is free text, and calls no tool. The tools stay in the request, or the cache and the thinking would be lost. */
function forSummary(params: RequestParams, hasTools: boolean): RequestParams {
  const { format: _, ...outputConfig } = params.output_config ?? {};
  return {
    ...params,
    stop_sequences: undefined,
    output_config: Object.keys(outputConfig).length > 0 ? outputConfig : undefined,
    tool_choice: hasTools ? { type: 'none' } : undefined,
  };
}

export function buildRequest(
  { model, messages, container, purpose }: ModelRequest,
  setup: RequestSetup,
): ModelCall['params'] {
  const { spec, cache, format } = setup;
  const own = { ...spec.params, ...(format && { output_config: { ...spec.params?.output_config, format } }) };
  const params = purpose === 'summary' ? forSummary(own, setup.tools.length > 0) : own;
  const prompt = withCacheMarkers({ tools: setup.tools, system: setup.system, messages }, cache, params.cache_control);
  return {
    ...params,
    // An empty list would be sent as an empty header, which the API rejects.
    betas: params.betas?.length ? params.betas : undefined,
    container: containerParam(params.container, container),
    model,
    max_tokens: spec.maxTokens ?? DEFAULT_MAX_TOKENS,
    ...(prompt.tools.length > 0 ? { tools: markImmutable([...prompt.tools]) } : { tool_choice: undefined }),
    ...(prompt.system.length > 0 && { system: markImmutable([...prompt.system]) }),
    // The SDK's type also ties the kinds of block to the role, which the repair of a history has seen to.
    messages: markImmutable([...prompt.messages] as BetaMessageParam[]),
  };
}
