import { isCalledFromCode, type ToolUseBlock } from '../../machines/messages/messages.ts';
import { resultText } from '../../machines/messages/results.ts';
import { describeError } from '../../machines/contract/failure.ts';
import type { ApprovalAnswer } from '../../machines/journal/entries.ts';
import type { Returned, RunToolCommand, RunToolEvent, ValidCall } from '../../machines/tool-call/contract.ts';
import type { LateEnd } from '../../machines/agent/contract.ts';
import type { AnswerCommand } from '../../machines/contract/commands.ts';
import type { Caller } from './host-code.ts';
import { applyUpdates, type StateUpdate } from './state.ts';
import type { AfterToolUse, ToolCallInfo, ToolOutcome } from './policy.ts';
import { thrownContent, toProgressData, toResultContent } from './result-content.ts';
import type { CallLink, Tool } from './tool.ts';

export interface ToolWorld {
  tool: Tool | undefined;
  sessionId: string;
  context: unknown;
  afterToolUse: AfterToolUse | undefined;
  getState(this: void): unknown;
  /** Takes a write that was given up on and has not ended. */
  addLateWrite(this: void, write: Promise<LateReport | undefined>): void;
  /** How to check the answers to requests that sub-agents have put, by their id. */
  answerChecks: Map<string, (command: AnswerCommand) => Promise<void>>;
}

/** A late outcome, and the state that its updates make of the one at the moment when it is stored. */
export type LateReport = (current: { state: unknown } | undefined) => Omit<LateEnd, 'type'>;

interface Channel extends Caller {
  sendBack(event: RunToolEvent): void;
  receive(listener: (command: RunToolCommand) => void): void;
}

export const callInfo = (
  { call, parsed, traits }: ValidCall,
  { sessionId, context, getState }: Pick<ToolWorld, 'sessionId' | 'context' | 'getState'>,
  signal: AbortSignal,
): ToolCallInfo => ({
  name: call.name,
  ...(call.toolset_name && { toolsetName: call.toolset_name }),
  input: parsed,
  effect: traits.effect,
  toolUseId: call.id,
  sessionId,
  context,
  state: getState(),
  signal,
});

/** `reason.cause` tells a tool why: a cancel cause, or `stopped`. The name is the one that `fetch` and Node expect. */
const abortReason = (cause: string): Error =>
  Object.assign(new Error(`The call was stopped (${cause}).`, { cause }), { name: 'AbortError' });

async function attempt(run: () => unknown, textOnly: boolean, onReturn: (own: Returned) => void): Promise<ToolOutcome> {
  let value: unknown;
  try {
    value = await run();
    if (value instanceof Error) throw value;
    onReturn({ output: value });
  } catch (error) {
    return { content: toResultContent(thrownContent(error), true), isError: true };
  }
  try {
    return { content: toResultContent(value, textOnly), isError: false };
  } catch (error) {
    return { content: `The tool ran, but what it returned is not JSON: ${describeError(error)}`, isError: true };
  }
}

/** The hook may be there to redact, so when it fails, nothing of the result goes on. */
async function review(
  hook: AfterToolUse,
  info: ToolCallInfo,
  outcome: ToolOutcome,
  textOnly: boolean,
): Promise<ToolOutcome> {
  try {
    const { content = outcome.content, isError = outcome.isError } = (await hook({ ...info, ...outcome })) ?? {};
    return { content: toResultContent(content, textOnly || isError), isError };
  } catch {
    return { content: 'The tool ran, but its result was withheld because the check of results failed.', isError: true };
  }
}

function withUpdates(
  outcome: ToolOutcome,
  updates: readonly StateUpdate[],
  state: unknown,
): ToolOutcome & { state?: unknown } {
  if (outcome.isError || updates.length === 0) return outcome;
  try {
    return { ...outcome, state: applyUpdates(state, updates) };
  } catch (error) {
    return { content: `The tool ran, but its update of the state failed: ${describeError(error)}`, isError: true };
  }
}

const lateReport =
  ({ id: toolUseId, name }: ToolUseBlock, outcome: ToolOutcome, updates: readonly StateUpdate[]): LateReport =>
  (current) => {
    const { state, content, isError } = withUpdates(outcome, current ? updates : [], current?.state);
    const told = isError
      ? `It failed after it was told to stop, and may have partly taken effect: ${resultText(content)}`
      : content;
    return { outcome: { toolUseId, name, content: told, isError, wasGivenUp: true }, state };
  };

/** Starts the tool. The returned function is for when nobody waits for it any longer. */
export function startTool(valid: ValidCall, world: ToolWorld, channel: Channel): () => void {
  const { call, parsed, traits, resources, response } = valid;
  const { tool, sessionId, context, afterToolUse, getState, answerChecks } = world;
  const controller = new AbortController();
  const { signal } = controller;
  const waiting = new Map<string, (answer: ApprovalAnswer) => void>();
  const textOnly = isCalledFromCode(call);
  let isOver = false;
  const send = (event: RunToolEvent): void => (isOver ? undefined : channel.sendBack(event));

  const link: CallLink = {
    call,
    resources,
    response,
    self: channel.self,
    stopChild: channel.stopChild,
    spend: (spend) => send({ type: 'tool.spent', spend: spend.costUsd === undefined ? resources.price(spend) : spend }),
    ask: (request, check) =>
      new Promise((resolve) => {
        answerChecks.set(request.toolUseId, check);
        waiting.set(request.toolUseId, resolve);
        send({ type: 'tool.asking', request });
      }),
  };
  const progress = (data: unknown): void => send({ type: 'tool.progress', data: toProgressData(data) });

  const updates: StateUpdate[] = [];
  const setState = (update: StateUpdate): void => {
    if (typeof update !== 'function') throw new TypeError('setState takes a function from the state to the next one.');
    updates.push(update);
  };
  let replyIsStored: ((isStored: boolean) => void) | undefined;

  channel.receive((command) => {
    if (command.type === 'cancel') {
      controller.abort(abortReason(command.cause));
      replyIsStored?.(false);
    } else if (command.type === 'cleared') replyIsStored?.(true);
    // A sub-agent's own messages to its parent arrive here too.
    else if (command.type === 'answer') waiting.get(command.request.toolUseId)?.(command.answer);
  });

  let returned: Returned | undefined;
  const run = (): unknown => {
    // The call was put to the host before its tool got a `run` of its own. The answer stands, and nothing runs.
    if (response && tool?.answeredBy !== 'host')
      return response.approved ? response.output : new Error(response.message);
    const own = { signal, progress, toolUseId: call.id, sessionId, context, state: getState(), setState };
    return tool?.run(parsed, own, link);
  };
  const ran = attempt(run, textOnly, (own) => (returned = traits.forPlaybook && own));
  const reviewed = afterToolUse
    ? ran.then((own) => review(afterToolUse, callInfo(valid, world, signal), own, textOnly))
    : ran;
  let hasEnded = false;
  const result = reviewed.catch((error): ToolOutcome => ({ content: describeError(error), isError: true }));
  void result.then(async (outcome) => {
    hasEnded = true;
    // Only a read within its turn can end before its reply counts.
    if (updates.length > 0 && !outcome.isError && traits.effect === 'read' && !traits.answeredBy) {
      const isStored =
        !signal.aborted &&
        (await new Promise((resolve) => {
          replyIsStored = resolve;
          send({ type: 'tool.updating' });
        }));
      if (!isStored)
        return send({ type: 'tool.finished', content: 'Its update of the state was not kept.', isError: true });
    }
    // The charts are at rest here, and store the result before any other call's updates are applied.
    if (!isOver) send({ type: 'tool.finished', ...withUpdates(outcome, updates, getState()), returned });
  });

  return () => {
    isOver = true;
    for (const id of waiting.keys()) answerChecks.delete(id);
    if (hasEnded) return;
    const cause: unknown = signal.reason?.cause;
    controller.abort(abortReason('stopped'));
    if (traits.effect === 'read') return;
    // An idempotent call that is left to another actor runs again there, and has its outcome that way.
    const runsAgain = traits.effect === 'idempotent' && !traits.answeredBy && (cause ?? 'background') === 'background';
    world.addLateWrite(result.then((outcome) => (runsAgain ? undefined : lateReport(call, outcome, updates))));
  };
}
