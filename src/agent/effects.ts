import {
  type AnyActorRef,
  type AnyActorScope,
  type EventObject,
  fromCallback,
  fromEventObservable,
  fromPromise,
} from 'xstate';
import type {
  CompactionInput,
  CompactionOutput,
  FinishInput,
  HistoryInput,
  Mend,
  MendInput,
  Preparation,
  Restored,
} from '../../machines/agent/contract.ts';
import { describeError, FailureError } from '../../machines/contract/failure.ts';
import { applyEntries } from '../../machines/journal/session.ts';
import type { Resources, RunInput } from '../../machines/contract/settings.ts';
import type {
  RunToolCommand,
  ValidCall,
  Validation,
  ValidationInput,
  Verdict,
} from '../../machines/tool-call/contract.ts';
import type { ModelEvent, ModelRequest } from '../../machines/turn/contract.ts';
import { callModel } from '../anthropic/call-model.ts';
import { indexOf } from '../anthropic/history-index.ts';
import { knownWindow } from '../anthropic/models.ts';
import { withToolChoice } from '../anthropic/tool-choice.ts';
import { buildRequest } from '../anthropic/request.ts';
import { compactHistory } from '../history/compact.ts';
import { mendHistory } from '../history/mend.ts';
import type { ContextWorld } from '../history/options.ts';
import { prepareRequest } from '../history/prepare.ts';
import { countRepeats } from '../history/repeats.ts';
import { toVerdict } from '../tools/policy.ts';
import { callInfo, startTool } from '../tools/run-tool.ts';
import { type Toolset, toolFor } from '../tools/toolset.ts';
import { validateCall } from '../tools/validate.ts';
import type { RequestConfig } from './factories.ts';
import { resourcesOf } from './resources.ts';

const DEFAULT_TOOL_TIMEOUT_MS = 600_000;

const requestConfig = (input: RunInput): RequestConfig => resourcesOf(input).requestConfig(input.settings.overrides);

/** The model can still call a tool that a system message has removed. */
function offeredTools(input: RunInput): Toolset {
  const { toolset } = requestConfig(input);
  const { session } = resourcesOf(input).snapshot.context;
  const removedTools = indexOf(session.messages).removedTools.union(new Set(session.removedTools));
  return removedTools.size === 0 ? toolset : new Map([...toolset].filter(([name]) => !removedTools.has(name)));
}

function contextWorld(input: HistoryInput, signal: AbortSignal): ContextWorld {
  const { session, model } = input;
  const { config, facts } = resourcesOf(input);
  const { toolset, tools, overhead } = requestConfig(input);
  return {
    options: config.options.compaction ?? {},
    overhead,
    tools,
    maxTokens: config.specFor(model).maxTokens,
    windowOf: (name) => {
      const { contextWindow } = config.specFor(name, name !== model);
      const learned = session.windows[name];
      return learned ? Math.min(learned, contextWindow ?? learned) : (contextWindow ?? knownWindow(name));
    },
    isRead: (name) => toolset.get(name)?.tool?.effect === 'read',
    context: facts.context,
    signal,
  };
}

async function finishRun(input: FinishInput): Promise<unknown> {
  const resources = resourcesOf(input);
  const { answer } = input;
  const { output } = resources.config;
  await resources.flush();
  if (!output || answer === undefined) return undefined;
  try {
    return await output.parse(JSON.parse(answer));
  } catch (error) {
    throw new FailureError({
      kind: 'invalid_output',
      message: `The answer does not match the output schema:\n${describeError(error)}`,
    });
  }
}

const scopes = new WeakMap<AnyActorRef, AnyActorScope>();

const toolCallback = fromCallback<RunToolCommand, ValidCall>(({ input, self, sendBack, receive }) => {
  const { config, facts, lingering } = resourcesOf(input);
  const tool = toolFor(requestConfig(input).toolset, input.call);
  const world = { ...facts, tool, afterToolUse: config.options.afterToolUse, lingering };
  return startTool(input, world, { self, sendBack, receive, stopChild: (child) => scopes.get(self)?.stopChild(child) });
});

/** A sub-agent is a child of this actor, and only the actor's scope, which a callback is not given, can stop a child. */
const runTool: typeof toolCallback = {
  ...toolCallback,
  start(snapshot, scope) {
    scopes.set(scope.self, scope);
    toolCallback.start?.(snapshot, scope);
  },
};

/** The real implementation of every effect that the charts name. */
export const effects = {
  holdSession: fromCallback<EventObject, Resources>(({ input: resources, sendBack }) => {
    const session = resourcesOf({ resources });
    session.send = sendBack;
    return () => session.release();
  }),
  makeTools: fromPromise<void, Resources>(({ input }) => resourcesOf({ resources: input }).makeTools()),
  loadSession: fromPromise<Restored, Resources>(({ input }) => resourcesOf({ resources: input }).load()),
  flushJournal: fromPromise<void, Resources>(({ input }) => resourcesOf({ resources: input }).flush()),
  closeSession: fromPromise<void, Resources>(({ input }) => resourcesOf({ resources: input }).close()),
  finishRun: fromPromise<unknown, FinishInput>(({ input }) => finishRun(input)),
  startRun: fromPromise<void, HistoryInput>(async ({ input }) => {
    await resourcesOf(input).startRun(input.session);
    requestConfig(input);
  }),

  prepareRequest: fromPromise<Preparation, HistoryInput>(async ({ input, signal }) => {
    const resources = resourcesOf(input);
    await resources.flush();
    resources.checkPrices(input.model);
    const world = contextWorld(input, signal);
    const preparation = await prepareRequest(input, world);
    const { toolset } = requestConfig(input);
    const prepared = preparation.edit
      ? applyEntries(input.session, [{ type: 'edited', edit: preparation.edit }])
      : input.session;
    return {
      ...preparation,
      repairs: [...resources.takeNotices(), ...(preparation.repairs ?? [])],
      repeats: countRepeats(prepared, toolset),
    };
  }),
  compactHistory: fromPromise<CompactionOutput, CompactionInput>(async ({ input, signal }) =>
    compactHistory(input, contextWorld(input, signal)),
  ),
  mendHistory: fromPromise<Mend, MendInput>(async ({ input }) => {
    const { overhead, toolset } = requestConfig(input);
    return mendHistory(input, overhead, toolset);
  }),

  model: fromEventObservable<ModelEvent, ModelRequest>(({ input }) => {
    const resources = resourcesOf(input);
    const { config, gate } = resources;
    const { client, system, tools } = requestConfig(input);
    const spec = withToolChoice(config.specFor(input.model, input.purpose === 'summary'), input);
    const setup = { system, tools, spec, cache: config.options.cache ?? '5m', format: config.output?.format };
    return callModel({
      client,
      params: buildRequest(input, setup),
      history: input.messages,
      container: input.container,
      stream: input.stream,
      ready: gate.ready,
    });
  }),

  validateInput: fromPromise<Validation, ValidationInput>(async ({ input }) => {
    const { toolTimeoutMs = DEFAULT_TOOL_TIMEOUT_MS } = resourcesOf(input).config.options;
    return validateCall(input, offeredTools(input), toolTimeoutMs);
  }),
  authorize: fromPromise<Verdict, ValidCall>(async ({ input, signal }) => {
    const { config, facts } = resourcesOf(input);
    return toVerdict(await config.options.canUseTool?.(callInfo(input, facts, signal)));
  }),
  awaitLingeringWrites: fromPromise<void, Resources>(async ({ input }) => {
    await Promise.all(resourcesOf({ resources: input }).lingering.all);
  }),
  runTool,
};

export type Effects = typeof effects;
