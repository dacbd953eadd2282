import { type EventObject, fromCallback, fromEventObservable, fromPromise } from 'xstate';
import type {
  CompactionInput,
  CompactionOutput,
  FinishInput,
  HistoryInput,
  MendInput,
  Preparation,
  Restored,
  Revision,
} from '../../machines/agent/contract.ts';
import { describeError, FailureError } from '../../machines/contract/failure.ts';
import type { Port, Scope } from '../../machines/contract/settings.ts';
import type {
  RunToolCommand,
  ValidCall,
  Validation,
  ValidationInput,
  Verdict,
} from '../../machines/tool-call/contract.ts';
import type { ModelEvent, ModelRequest } from '../../machines/turn/contract.ts';
import { callModel } from '../anthropic/call-model.ts';
import { knownWindow } from '../anthropic/models.ts';
import { buildRequest } from '../anthropic/request.ts';
import { compactHistory } from '../history/compact.ts';
import { mendHistory } from '../history/mend.ts';
import type { ContextWorld } from '../history/options.ts';
import { prepareRequest } from '../history/prepare.ts';
import { toVerdict } from '../tools/policy.ts';
import { callInfo, runTool } from '../tools/run-tool.ts';
import { validateCall } from '../tools/validate.ts';
import type { Outfit } from './factories.ts';
import { runtimeOf } from './resources.ts';

const DEFAULT_TOOL_TIMEOUT_MS = 600_000;

const outfitOf = ({ port, overrides }: Scope): Outfit => runtimeOf(port).equipment.outfit(overrides);

function contextWorld({ scope, session, model }: HistoryInput, signal: AbortSignal): ContextWorld {
  const { blueprint, facts } = runtimeOf(scope.port);
  const { toolset, overhead } = outfitOf(scope);
  return {
    options: blueprint.options.compaction ?? {},
    overhead,
    maxTokens: blueprint.specFor(model).maxTokens,
    windowOf: (name) => {
      const { contextWindow } = blueprint.specFor(name, name !== model);
      const learned = session.windows[name];
      return learned ? Math.min(learned, contextWindow ?? learned) : (contextWindow ?? knownWindow(name));
    },
    isRead: (name) => toolset.get(name)?.tool?.effect === 'read',
    context: facts.context,
    signal,
  };
}

async function finishRun({ port, answer }: FinishInput): Promise<unknown> {
  const runtime = runtimeOf(port);
  const { output } = runtime.blueprint;
  await runtime.flush();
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

/** The real implementation of every effect that the charts name. */
export const effects = {
  holdSession: fromCallback<EventObject, Port>(({ input, sendBack }) => {
    const runtime = runtimeOf(input);
    runtime.send = sendBack;
    return () => runtime.release();
  }),
  loadSession: fromPromise<Restored, Port>(({ input }) => runtimeOf(input).load()),
  flushJournal: fromPromise<void, Port>(({ input }) => runtimeOf(input).flush()),
  closeSession: fromPromise<void, Port>(({ input }) => runtimeOf(input).close()),
  finishRun: fromPromise<unknown, FinishInput>(({ input }) => finishRun(input)),
  startRun: fromPromise<void, HistoryInput>(async ({ input: { scope } }) => {
    await runtimeOf(scope.port).startRun();
    outfitOf(scope);
  }),

  prepareRequest: fromPromise<Preparation, HistoryInput>(async ({ input, signal }) => {
    const runtime = runtimeOf(input.scope.port);
    await runtime.flush();
    runtime.checkPrices(input.model);
    return prepareRequest(input, contextWorld(input, signal));
  }),
  compactHistory: fromPromise<CompactionOutput, CompactionInput>(async ({ input, signal }) =>
    compactHistory(input, contextWorld(input, signal)),
  ),
  mendHistory: fromPromise<Revision, MendInput>(async ({ input }) =>
    mendHistory(input, outfitOf(input.scope).overhead),
  ),

  model: fromEventObservable<ModelEvent, ModelRequest>(({ input }) => {
    const runtime = runtimeOf(input.scope.port);
    const { blueprint, gate } = runtime;
    const { client, system, tools } = outfitOf(input.scope);
    const spec = blueprint.specFor(input.model, input.purpose === 'summary');
    const setup = { system, tools, spec, cache: blueprint.options.cache ?? '5m', format: blueprint.output?.format };
    return callModel({
      client,
      params: buildRequest(input, setup),
      history: input.messages,
      stream: input.stream,
      ready: gate.ready,
    });
  }),

  validateInput: fromPromise<Validation, ValidationInput>(async ({ input }) => {
    const { toolTimeoutMs = DEFAULT_TOOL_TIMEOUT_MS } = runtimeOf(input.scope.port).blueprint.options;
    return validateCall(input, outfitOf(input.scope).toolset, toolTimeoutMs);
  }),
  authorize: fromPromise<Verdict, ValidCall>(async ({ input, signal }) => {
    const { blueprint, facts } = runtimeOf(input.scope.port);
    return toVerdict(await blueprint.options.canUseTool?.(callInfo(input, facts, signal)));
  }),
  awaitLingeringWrites: fromPromise<void, Port>(async ({ input }) => {
    await Promise.all(runtimeOf(input).lingering);
  }),
  runTool: fromCallback<RunToolCommand, ValidCall>(({ input, self, sendBack, receive }) => {
    const { blueprint, facts, lingering } = runtimeOf(input.scope.port);
    const tool = outfitOf(input.scope).toolset.get(input.call.name)?.tool;
    const world = { ...facts, tool, afterToolUse: blueprint.options.afterToolUse, lingering };
    return runTool(input, world, { self, sendBack, receive });
  }),
};

export type Effects = typeof effects;
