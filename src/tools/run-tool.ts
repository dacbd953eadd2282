import { isCalledFromCode } from '../../machines/messages/messages.ts';
import { describeError } from '../../machines/contract/failure.ts';
import type { ApprovalAnswer } from '../../machines/journal/entries.ts';
import type { RunToolCommand, RunToolEvent, ValidCall } from '../../machines/tool-call/contract.ts';
import type { AfterToolUse, ToolCallInfo, ToolOutcome } from './policy.ts';
import { thrownContent, toProgressData, toResultContent } from './result-content.ts';
import type { CallLink, Tool } from './tool.ts';

export interface ToolWorld {
  tool: Tool | undefined;
  sessionId: string;
  context: unknown;
  afterToolUse: AfterToolUse | undefined;
  /** Writes that were given up on and have not ended. */
  lingering: { add(write: Promise<unknown>): void };
}

interface Channel extends Pick<CallLink, 'self' | 'stopChild'> {
  sendBack(event: RunToolEvent): void;
  receive(listener: (command: RunToolCommand) => void): void;
}

export const callInfo = (
  { call, parsed, traits }: ValidCall,
  { sessionId, context }: Pick<ToolWorld, 'sessionId' | 'context'>,
  signal: AbortSignal,
): ToolCallInfo => ({
  name: call.name,
  ...(call.toolset_name && { toolsetName: call.toolset_name }),
  input: parsed,
  effect: traits.effect,
  toolUseId: call.id,
  sessionId,
  context,
  signal,
});

/** `reason.cause` tells a tool why: a cancel cause, or `stopped`. The name is the one that `fetch` and Node expect. */
const abortReason = (cause: string): Error =>
  Object.assign(new Error(`The call was stopped (${cause}).`, { cause }), { name: 'AbortError' });

async function attempt(run: () => unknown, textOnly: boolean): Promise<ToolOutcome> {
  let value: unknown;
  try {
    value = await run();
    if (value instanceof Error) throw value;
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

/** Starts the tool. The returned function is for when nobody waits for it any longer. */
export function startTool(valid: ValidCall, world: ToolWorld, channel: Channel): () => void {
  const { call, parsed, traits, resources } = valid;
  const { tool, sessionId, context, afterToolUse, lingering } = world;
  const controller = new AbortController();
  const { signal } = controller;
  const waiting = new Map<string, (answer: ApprovalAnswer) => void>();
  const textOnly = isCalledFromCode(call);
  let isOver = false;
  const send = (event: RunToolEvent): void => (isOver ? undefined : channel.sendBack(event));

  const link: CallLink = {
    call,
    resources,
    self: channel.self,
    stopChild: channel.stopChild,
    spend: (spend) => send({ type: 'tool.spent', spend: spend.costUsd === undefined ? resources.price(spend) : spend }),
    ask: (request) =>
      new Promise((resolve) => {
        waiting.set(request.toolUseId, resolve);
        send({ type: 'tool.asking', request });
      }),
  };
  const progress = (data: unknown): void => send({ type: 'tool.progress', data: toProgressData(data) });

  channel.receive((command) => {
    if (command.type === 'cancel') controller.abort(abortReason(command.cause));
    // A sub-agent's own messages to its parent arrive here too.
    else if (command.type === 'answer') waiting.get(command.request.toolUseId)?.(command.answer);
  });

  const ran = attempt(
    () => tool?.run(parsed, { signal, progress, toolUseId: call.id, sessionId, context }, link),
    textOnly,
  );
  const reviewed = afterToolUse
    ? ran.then((own) => review(afterToolUse, callInfo(valid, world, signal), own, textOnly))
    : ran;
  let hasEnded = false;
  const end = (outcome: ToolOutcome): void => {
    hasEnded = true;
    send({ type: 'tool.finished', ...outcome });
  };
  reviewed.then(end, (error) => end({ content: describeError(error), isError: true }));

  return () => {
    isOver = true;
    if (hasEnded) return;
    controller.abort(abortReason('stopped'));
    if (traits.effect !== 'read') lingering.add(ran.catch(() => {}));
  };
}
