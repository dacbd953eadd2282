import {
  type AnyActorRef,
  type AnyActorScope,
  type AnyActorLogic,
  fromCallback,
  fromEventObservable,
  fromPromise,
} from 'xstate';
import type {
  CompactionInput,
  CompactionOutput,
  AnswerCheck,
  ParsedOutput,
  Plan,
  PlanInput,
  Review,
  ReviewInput,
  HistoryInput,
  Mend,
  MendInput,
  Preparation,
  Restored,
} from '../../machines/agent/contract.ts';
import { takesNotes } from '../../machines/agent/hooks.ts';
import { applyEntries } from '../../machines/journal/fold.ts';
import type { Resources } from '../../machines/contract/settings.ts';
import type {
  RunToolCommand,
  ValidCall,
  Validation,
  ValidationInput,
  Verdict,
} from '../../machines/tool-call/contract.ts';
import type { ModelEvent, ModelRequest, TurnEvent } from '../../machines/turn/contract.ts';
import { callModel } from '../anthropic/call-model.ts';
import { knownWindow } from '../anthropic/models.ts';
import { compactHistory } from '../history/compact.ts';
import { mendHistory } from '../history/mend.ts';
import type { ContextWorld } from '../history/options.ts';
import { prepareRequest } from '../history/prepare.ts';
import { countRepeats } from '../history/repeats.ts';
import type { Direction } from '../../machines/journal/entries.ts';
import { type Caller, callHook } from '../tools/host-code.ts';
import { toVerdict } from '../tools/policy.ts';
import { callInfo, startTool, type ToolWorld } from '../tools/run-tool.ts';
import { toolFor } from '../tools/toolset.ts';
import { validateCall } from '../tools/validate.ts';
import type { RewindInput, Rewinding } from '../../machines/agent/rewind.ts';
import { governedTraits } from '../playbook/tools.ts';
import { entriesSince } from '../stores/stretches.ts';
import { planRewind } from './rewind.ts';
import { showPlaybook } from './show-playbook.ts';
import { beforeTurn, parseOutput, reviewAnswer } from './hooks.ts';
import { baseConfig, offeredTools, redirect, requestConfig, requestParams, summaryKeepsCache } from './request.ts';
import { resourcesOf } from './resources.ts';
import { traceRequest, traceTool } from './trace.ts';

const DEFAULT_TOOL_TIMEOUT_MS = 600_000;

function contextWorld(input: HistoryInput, signal: AbortSignal, direction?: Direction): ContextWorld {
  const { session, model } = input;
  const { config, facts, traffic } = resourcesOf(input);
  const { toolset, tools, overhead } = requestConfig(input, model, direction);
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
    cacheServes: (name) =>
      name === model && traffic.mayBeCached(name) && summaryKeepsCache(config, name, input.settings.params),
    isRead: (name) => toolset.get(name)?.tool?.effect === 'read',
    context: facts.context,
    signal,
  };
}

async function prepare(input: HistoryInput, signal: AbortSignal): Promise<Preparation> {
  const resources = resourcesOf(input);
  await resources.journal.flush();
  resources.checkPlaybook();
  resources.checkPrices(input.model);
  // A paused turn goes on with the tools that it began with.
  if (baseConfig(input).listings.size > 0 && input.wish && takesNotes(input.session))
    await resources.refreshTools(input.settings.overrides);
  signal.throwIfAborted();
  const planned = redirect(input);
  const session = planned?.changesPrefix ? { ...input.session, staleThinking: true } : input.session;
  const preparation = await prepareRequest({ ...input, session }, contextWorld(input, signal, planned?.direction));
  const { edit, repairs = [] } = preparation;
  if (edit) resources.traffic.noteEdit('repair');
  const prepared = edit ? applyEntries(session, [{ type: 'edited', edit }]) : session;
  return {
    ...preparation,
    // An edit may have taken out a system message.
    direction: (edit ? redirect({ ...input, session: prepared }) : planned)?.direction,
    repairs: [...(planned?.repairs ?? []), ...repairs],
    repeats: countRepeats(prepared, baseConfig(input).toolset),
  };
}

function toolWorld(input: ValidCall): ToolWorld {
  const resources = resourcesOf(input);
  return {
    ...resources.facts,
    tool: toolFor(baseConfig(input).toolset, input.call),
    afterToolUse: resources.config.options.afterToolUse,
    getState: () => resources.state,
    addLateWrite: (write) => resources.lateWrites.add(write),
    answerChecks: resources.answerChecks.ofSubAgents,
  };
}

const scopes = new WeakMap<AnyActorRef, AnyActorScope>();

/** For an effect that starts actors of the host's. Only its scope, which its function is not given, can stop them. */
const withChildren = <TLogic extends AnyActorLogic>(logic: TLogic): TLogic => ({
  ...logic,
  start(snapshot: unknown, scope: AnyActorScope) {
    scopes.set(scope.self, scope);
    logic.start?.(snapshot, scope);
  },
});

const callerOf = (self: AnyActorRef): Caller => ({ self, stopChild: (child) => scopes.get(self)?.stopChild(child) });

/** The real implementation of every effect that the charts name. */
export const effects = {
  holdSession: withChildren(
    fromCallback<AnswerCheck, Resources>(({ input: resources, self, sendBack, receive }) => {
      const session = resourcesOf({ resources });
      session.send = sendBack;
      receive(({ command }) => session.answerChecks.take(command));
      const { playbook } = session.config.options;
      const stopShowing = playbook && showPlaybook(playbook, session.actor, callerOf(self));
      return () => {
        stopShowing?.();
        session.release();
      };
    }),
  ),
  planRewind: fromPromise<Rewinding, RewindInput>(async ({ input }) => {
    const resources = resourcesOf(input);
    const { config, facts, journal } = resources;
    await journal.claim();
    const entries = config.options.store ? await entriesSince(config.options.store, facts.sessionId, input.before) : [];
    return planRewind(entries, input.before, (name) => config.toolset?.get(name)?.tool?.effect === 'read');
  }),
  makeTools: fromPromise<void, Resources>(({ input }) => resourcesOf({ resources: input }).makeTools()),
  loadSession: fromPromise<Restored, Resources>(({ input }) => resourcesOf({ resources: input }).load()),
  flushJournal: fromPromise<void, Resources>(({ input }) => resourcesOf({ resources: input }).journal.flush()),
  closeSession: fromPromise<void, Resources>(({ input }) => resourcesOf({ resources: input }).close()),
  finishRun: fromPromise<void, Resources>(({ input }) => resourcesOf({ resources: input }).journal.flush()),
  startRun: fromPromise<void, HistoryInput>(async ({ input }) => {
    await resourcesOf(input).startRun(input.session);
    resourcesOf(input).checkPlaybook();
    baseConfig(input);
  }),

  beforeTurn: withChildren(
    fromPromise<Plan, PlanInput>(({ input, signal, self }) => beforeTurn(input, signal, callerOf(self))),
  ),
  parseOutput: fromPromise<ParsedOutput | Review, ReviewInput>(({ input }) => parseOutput(input)),
  reviewAnswer: withChildren(
    fromPromise<Review | undefined, ReviewInput>(({ input, signal, self }) =>
      reviewAnswer(input, signal, callerOf(self)),
    ),
  ),
  recallOutput: fromPromise<ParsedOutput, Resources>(async ({ input }) => {
    const { config, snapshot } = resourcesOf({ resources: input });
    const json = snapshot.context.session.lastOutput;
    return json === undefined ? {} : { json, output: await config.output?.parse(json) };
  }),

  prepareRequest: fromPromise<Preparation, HistoryInput>(({ input, signal }) => prepare(input, signal)),
  compactHistory: fromPromise<CompactionOutput, CompactionInput>(async ({ input, signal }) => {
    const output = await compactHistory(input, contextWorld(input, signal));
    if (output.edit) resourcesOf(input).traffic.noteEdit('compaction');
    return output;
  }),
  mendHistory: fromPromise<Mend, MendInput>(async ({ input }) => {
    const { overhead, toolset } = requestConfig(input, input.model);
    resourcesOf(input).traffic.noteEdit('repair');
    return mendHistory(input, overhead, toolset);
  }),

  awaitCapacity: fromCallback<TurnEvent, ModelRequest>(({ input, sendBack }) =>
    resourcesOf(input).traffic.join(input, () => sendBack({ type: 'capacity.granted' })),
  ),
  model: fromEventObservable<ModelEvent, ModelRequest>(({ input }) => {
    const { gate, traffic, trace } = resourcesOf(input);
    const params = requestParams(input);
    const request = callModel({
      client: baseConfig(input).client,
      params,
      ...traffic.send(input, requestConfig(input, input.model), params),
      history: input.messages,
      container: input.container,
      stream: input.stream,
      ready: gate.ready,
    });
    return traceRequest(trace, input, request);
  }),

  validateInput: fromPromise<Validation, ValidationInput>(async ({ input }) => {
    const { toolTimeoutMs = DEFAULT_TOOL_TIMEOUT_MS, playbook } = resourcesOf(input).config.options;
    const checked = await validateCall(input, offeredTools(input), toolTimeoutMs);
    if (!playbook || !checked.ok) return checked;
    return { ...checked, traits: governedTraits(playbook, input.call, checked.traits, checked.parsed) };
  }),
  authorize: withChildren(
    fromPromise<Verdict, ValidCall>(async ({ input, signal, self }) => {
      const { canUseTool } = resourcesOf(input).config.options;
      return toVerdict(
        await callHook('canUseTool', canUseTool, callInfo(input, toolWorld(input), signal), callerOf(self)),
      );
    }),
  ),
  /** Answers whether a write has ended whose outcome the model has yet to see. A `concurrent` call waits for none. */
  awaitLingeringWrites: fromPromise<boolean | void, ValidCall>(async ({ input }) => {
    const resources = resourcesOf(input);
    if (input.traits.effect === 'read') return false;
    if (!toolWorld(input).tool?.concurrent) await Promise.all(resources.lateWrites.running);
    return resources.snapshot.context.session.mail.some((mail) => 'outcome' in mail && mail.outcome.wasGivenUp);
  }),
  runTool: withChildren(
    fromCallback<RunToolCommand, ValidCall>(({ input, self, sendBack, receive }) =>
      startTool(input, toolWorld(input), {
        ...callerOf(self),
        sendBack: traceTool(resourcesOf(input).trace, input.call.id, sendBack),
        receive,
      }),
    ),
  ),
};

export type Effects = typeof effects;
