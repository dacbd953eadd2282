import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta';
import type { HistoryInput } from '../../machines/agent/contract.ts';
import { takesNotes } from '../../machines/agent/hooks.ts';
import type { TurnSettings } from '../../machines/contract/commands.ts';
import type { RunInput } from '../../machines/contract/settings.ts';
import type { Direction } from '../../machines/journal/entries.ts';
import { awaitsServerResult } from '../../machines/journal/session.ts';
import type { ValidationInput } from '../../machines/tool-call/contract.ts';
import type { ModelRequest } from '../../machines/turn/contract.ts';
import { sameJson } from '../../machines/turn/schedule.ts';
import type { ModelCall } from '../anthropic/call-model.ts';
import { isLoaded, toolsRead } from '../anthropic/cache-markers.ts';
import { betasForChanges, canWithhold, directionMessage, goesInHistory, isDirection } from '../anthropic/direction.ts';
import { indexOf } from '../anthropic/history-index.ts';
import type { RequestParams } from '../anthropic/models.ts';
import { buildRequest } from '../anthropic/request.ts';
import { withToolChoice } from '../anthropic/tool-choice.ts';
import { estimate } from '../history/estimate.ts';
import { withoutThinking } from '../history/rounds.ts';
import { governedWish } from '../playbook/tools.ts';
import { type Toolset, toolFor } from '../tools/toolset.ts';
import type { AgentConfig } from './config.ts';
import type { RequestConfig } from './factories.ts';
import { resourcesOf } from './resources.ts';

/** With all the tools that the session has, and its own system prompt. */
export const baseConfig = (input: RunInput): RequestConfig =>
  resourcesOf(input).requestConfig(input.settings.overrides);

const definitionsOf = (toolset: Toolset, names?: readonly string[]): BetaToolUnion[] =>
  [...toolset].flatMap(([name, { definition }]) => ((names?.includes(name) ?? true) ? definition : []));

/** What a request to `model` is sent with. */
export function requestConfig(input: RunInput, model: string, direction = input.settings.direction): RequestConfig {
  const base = baseConfig(input);
  if (!direction || goesInHistory(direction, model)) return base;
  const tools = definitionsOf(base.toolset, direction.tools);
  const added = direction.instructions ? [{ type: 'text' as const, text: direction.instructions }] : [];
  const [before, now] = [new Set(base.tools.filter(isLoaded)), new Set(tools.filter(isLoaded))];
  const change = estimate([added, ...now.difference(before)]) - estimate([...before.difference(now)]);
  const overhead = Math.max(0, base.overhead + change);
  return { ...base, tools, system: [...base.system, ...added], overhead };
}

/** The model can still call a tool that is not offered. A playbook may allow it by the time that it would start. */
export function offeredTools(input: ValidationInput): Toolset {
  const { toolset } = baseConfig(input);
  const offered = input.settings.direction?.tools;
  const { session } = resourcesOf(input).snapshot.context;
  const removedTools = indexOf(session.messages).removedTools.union(new Set(session.removedTools));
  if (!offered && removedTools.size === 0) return toolset;
  const called = input.resources.playbook && toolFor(toolset, input.call);
  const isOffered = (name: string): boolean => offered?.includes(name) ?? !removedTools.has(name);
  return new Map([...toolset].filter(([name, { tool }]) => isOffered(name) || (called && tool === called)));
}

export interface Redirection {
  direction: Direction;
  /** The request's own tools or system prompt change, and with them what earlier thinking is bound to. */
  changesPrefix: boolean;
  repairs: string[];
}

function wishOf(input: HistoryInput): Pick<TurnSettings, 'tools' | 'instructions'> | undefined {
  const { playbook } = resourcesOf(input).config.options;
  const { wish, session } = input;
  return wish && playbook ? governedWish(playbook, session.playbook, wish, baseConfig(input).toolset) : wish;
}

/** The tools and instructions of the next request, if they or their message differ from what the session has. */
export function redirect(input: HistoryInput): Redirection | undefined {
  const { session, model } = input;
  const wish = wishOf(input);
  const before = session.direction;
  const { tools: declared, toolset, listings, gone } = baseConfig(input);
  const isRelisted = listings.values().some(Boolean);
  if (!wish || (!before && !wish.tools && !wish.instructions && !isRelisted)) return undefined;
  // A paused turn goes on as it began, and the API cannot end a call of a tool that has left the request.
  if (before && (before.via === 'history' ? !takesNotes(session) : awaitsServerResult(session.messages)))
    return undefined;
  const all = [...toolset.keys()];
  const implied = all.filter((name) => toolset.get(name)?.isImplied && !wish.tools?.includes(name));
  const names = wish.tools ? [...wish.tools, ...implied] : before?.tools || isRelisted ? all : undefined;
  const chosen = {
    tools: names?.filter((name) => toolset.has(name) && !gone.has(name)),
    instructions: wish.instructions?.trim() || undefined,
  };
  const fits = takesNotes(session) && canWithhold(declared, chosen, model);
  const via = before?.via === 'refused' ? 'refused' : fits ? 'history' : 'request';
  const message =
    via === 'history' ? directionMessage(session.messages, declared, chosen, definitionsOf(toolset)) : undefined;
  const direction: Direction = JSON.parse(JSON.stringify({ ...chosen, planned: input.wish?.planned, via, message }));
  if (sameJson(direction, before)) return undefined;
  const prefixOf = (of: Direction | undefined): unknown[] => {
    const settings = { ...input.settings, direction: of?.via === 'history' ? undefined : of };
    const { tools, system } = requestConfig({ ...input, settings }, model);
    return [toolsRead(tools, session.messages), system];
  };
  // A stored session can name a tool that a deploy has removed since.
  const missing = sameJson(chosen.tools, before?.tools) ? [] : (names?.filter((name) => !toolset.has(name)) ?? []);
  return {
    direction,
    changesPrefix: !sameJson(prefixOf(before), prefixOf(direction)),
    repairs: missing.map(
      (name) => `The session is configured with the tool "${name}", which the agent does not have. It is not offered.`,
    ),
  };
}

/**
 * An output format cannot stay for a summary. And the model is left free to make calls, on which an MCP server could act,
 * or code in the host's container.
 */
export function summaryKeepsCache(config: AgentConfig, model: string, chosen: RequestParams | undefined): boolean {
  const { params = {} } = config.specFor(model, false, chosen);
  const hasFormat = config.output ?? params.output_format ?? params.output_config?.format;
  const settingsOf = ({ thinking, tool_choice }: RequestParams = {}): unknown => [thinking, tool_choice];
  const isSame = sameJson(settingsOf(params), settingsOf(config.specFor(model, true, chosen).params));
  const { container, mcp_servers: servers } = params;
  const couldWrite = servers?.length || (typeof container === 'object' ? container?.id : container);
  return config.options.cache !== false && !hasFormat && !couldWrite && isSame;
}

export function requestParams(input: ModelRequest): ModelCall['params'] {
  const { config } = resourcesOf(input);
  const { direction, params } = input.settings;
  const { system, tools, toolset } = requestConfig(input, input.model);
  const isInHistory = goesInHistory(direction, input.model);
  let messages = direction && !isInHistory ? input.messages.filter((message) => !isDirection(message)) : input.messages;
  // A fallback in the middle of a turn: the thinking is bound to the tools and system prompt of the first model.
  if (direction?.via === 'history' && !isInHistory) messages = withoutThinking(messages);
  let spec = withToolChoice(config.specFor(input.model, input.purpose === 'summary', params), input);
  const betas = isInHistory ? betasForChanges(messages) : [];
  if (betas.length > 0) {
    spec = {
      ...spec,
      params: { ...spec.params, betas: [...new Set([...(spec.params?.betas ?? []), ...betas])] },
    };
  }
  const offered = direction?.tools && definitionsOf(toolset, direction.tools);
  const setup = { system, tools, offered, spec, cache: config.options.cache ?? '5m', format: config.output?.format };
  return buildRequest({ ...input, messages }, setup);
}
