import type { Bar, Listing, PlaybookInput, Signal } from '../contract/playbook.ts';
import type { ApprovalRequest, JournalEntry } from '../journal/entries.ts';
import { isCalledFromCode, type ResultContent, type ToolUseBlock } from '../messages/messages.ts';
import { type CancelCause, editNote, errorResult, resultFor, resultText, synthesised } from '../messages/results.ts';
import type { CallContext, CallInput, Outcome, RunToolEvent, Traits } from './contract.ts';

type Finished = Extract<RunToolEvent, { type: 'tool.finished' }>;

/** Until its input is validated, a call is taken for the most demanding kind. */
export const UNKNOWN_TRAITS: Traits = { effect: 'write', exclusive: true, timeoutMs: 0 };

export const initialContext = (input: CallInput): CallContext => ({
  ...input,
  parsed: undefined,
  traits: UNKNOWN_TRAITS,
  cancelsSiblings: false,
  reuse: undefined,
  verdict: undefined,
  approval: undefined,
  response: undefined,
  cause: undefined,
  outcome: {},
  ...input.ready,
});

export const wasEdited = ({ approval }: CallContext): boolean => approval?.input !== undefined;

/** A request that an earlier actor stored stands, even if the policy would no longer ask: its answer may be no. */
export const mustAsk = ({ approval, verdict, asked }: CallContext): boolean =>
  !approval && (verdict?.decision === 'ask' || asked === true);

/** The approval comes first. The host is then asked for the output, with the input as the schema gives it. */
export const nextRequest = (context: CallContext): ApprovalRequest => ({
  ...(mustAsk(context)
    ? approvalRequest(context)
    : { kind: 'tool', toolUseId: context.call.id, name: context.call.name, input: context.parsed }),
  ...(context.verdict?.assignee && { assignee: context.verdict.assignee }),
});

export function inBackground({ resources, settings, runId, call, parsed, traits, approval }: CallContext): Outcome {
  const background = { resources, settings, runId, call, ready: { parsed, traits, approval } };
  return { result: resultFor(call, synthesised.inBackground, false), background };
}

const approvalRequest = ({ call, verdict }: CallContext): ApprovalRequest => ({
  toolUseId: call.id,
  name: call.name,
  ...(call.toolset_name && { toolsetName: call.toolset_name }),
  input: call.input,
  ...(verdict?.message && { message: verdict.message }),
});

/** The call fails without running. The calls before it do not depend on it. */
export const refused = ({ call, cancelsSiblings, started }: CallContext, text: string): Outcome => ({
  result: errorResult(call, started === 'idempotent' ? `${text}\n\n${synthesised.ranBefore}` : text),
  cancels: cancelsSiblings ? 'later' : undefined,
});

/** Once the host has the call, it is too late to refuse it. */
export const barOf = ({ resources, call, traits, requested }: CallContext): Bar | undefined =>
  requested ? undefined : resources.whyBarred(call, traits);

export function barred(context: CallContext): Outcome {
  const { text = '', failure } = barOf(context) ?? {};
  return { ...refused(context, text), signal: endSignal(context, {}), ...(failure && { failure, cancels: 'later' }) };
}

/** The model's event, or that of the call's start. The model cannot choose its `type`. */
export function openingEvent({ name }: ToolUseBlock, { forPlaybook, listedAs = name }: Listing): PlaybookInput {
  const { isMove, input } = forPlaybook ?? {};
  return isMove ? Object.assign({}, input, { type: name }) : { type: `tool.${listedAs}.start`, input };
}

export const moved = ({ call, traits }: CallContext): Outcome => ({
  result: resultFor(call, 'Done.', false),
  signal: { type: 'move', toolUseId: call.id, event: openingEvent(call, traits) },
});

export const startEntry = ({ call, traits: { effect } }: CallContext): JournalEntry | undefined =>
  effect === 'read' ? undefined : { type: 'started', toolUseId: call.id, effect };

export function startSignal({ call, traits }: CallContext): Signal | undefined {
  const { forPlaybook, listedAs: name = call.name, effect } = traits;
  if (!forPlaybook) return undefined;
  return { type: 'start', call: { toolUseId: call.id, name, input: forPlaybook.input, isRead: effect === 'read' } };
}

/**
 * A tool that ran to its end, but whose result became an error, has neither failed nor given an output to go by. Nor
 * has one failed that throws when it runs again, since its earlier run may have taken effect.
 */
function endSignal(
  { call, traits, started }: CallContext,
  { returned, isError }: Partial<Finished>,
): Signal | undefined {
  if (!traits.forPlaybook) return undefined;
  if (!returned) return started ? undefined : { type: 'error', toolUseId: call.id };
  return isError ? undefined : { type: 'done', toolUseId: call.id, output: returned.output };
}

/** The text says that the call may have run, whoever started it. */
export const unknownOutcome = (context: CallContext): Outcome =>
  refused({ ...context, started: 'write' }, synthesised.unknownAfterCrash);

/** The host is told, so that a write that never ends cannot quietly keep all later ones from running. */
export const blocked = (context: CallContext): Outcome => ({
  ...refused(context, synthesised.blocked),
  cancels: 'later',
  failure: {
    kind: 'write_still_running',
    message: `"${context.call.name}" did not run, because an earlier write ignores its signal and has not ended. Check that write: the next run will not wait for it.`,
  },
});

export function cancelledBeforeStart(context: CallContext, cause: CancelCause): Outcome {
  const { call, started, requested } = context;
  if (cause === 'background') return {};
  if (requested) return { result: errorResult(call, synthesised.unanswered(cause)) };
  if (started === 'write') return { result: errorResult(call, synthesised.unknownAfterCrash) };
  if (started) return { result: errorResult(call, synthesised.interrupted(cause, true)) };
  return { result: errorResult(call, synthesised.neverStarted(cause)), signal: endSignal(context, {}) };
}

/** The history keeps the model's own input, so the result has to say that another one was used. Code would parse that note. */
function withEditNote(context: CallContext, content: ResultContent): ResultContent {
  if (!wasEdited(context) || isCalledFromCode(context.call)) return content;
  const text = editNote(context.approval?.input);
  return typeof content === 'string' ? `${text}\n\n${content}` : [{ type: 'text', text }, ...content];
}

export const finished = (
  context: CallContext,
  { content, isError, state, returned }: Omit<Finished, 'type'>,
): Outcome => ({
  result: resultFor(context.call, withEditNote(context, content), isError),
  state,
  signal: endSignal(context, { returned, isError }),
  genuine: !wasEdited(context),
  cancels: isError && context.cancelsSiblings ? 'siblings' : undefined,
});

function stopped({ call, traits, cause, cancelsSiblings }: CallContext, what: string, more = ''): Outcome {
  const limit = cause === 'timeout' ? ` Its time limit is ${traits.timeoutMs} ms.` : '';
  return {
    result: errorResult(call, what + limit + more),
    cancels: cause === 'timeout' && cancelsSiblings ? 'siblings' : undefined,
  };
}

export function interrupted(context: CallContext, last: Finished | undefined): Outcome {
  const what = synthesised.interrupted(context.cause ?? 'failure', context.traits.effect !== 'read');
  return stopped(context, what, last && `\n\nThe tool reported: ${resultText(last.content)}`);
}

export const outlived = (context: CallContext): Outcome =>
  stopped(context, synthesised.outlived(context.cause ?? 'failure'));
