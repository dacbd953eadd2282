import { sendTo } from 'xstate';
import type { AnswerEvent } from '../tool-call/contract.ts';
import type { AnswerCommand, ConfigureCommand, PromptCommand } from '../contract/commands.ts';
import type { Failure } from '../contract/failure.ts';
import { isFailure } from '../contract/result-reason.ts';
import type { ApprovalAnswer, ApprovalRequest, QueuedPrompt } from '../journal/entries.ts';
import { plainCopy } from '../messages/messages.ts';
import { approvalOf, isSameRequest, openRequests, type RequestKey } from '../journal/round.ts';
import { awaitsServerResult, hasUnfinishedWork, type Session } from '../journal/session.ts';
import type { PlaybookInput } from '../contract/playbook.ts';
import { fitInHistory, problemWith, promptBlocks, toolKey } from './check-command.ts';
import type { AgentChartEvent, AgentContext, AgentStep, Deferred } from './contract.ts';
import { nextUuid, record, tell } from './record.ts';
import { emptyResult } from '../contract/empty-result.ts';

/** A command that cannot be carried out is answered as a run of its own, which has only a result. */
export function refuse(step: AgentStep, command: Deferred, error: Failure): void {
  const runId = ('uuid' in command && typeof command.uuid === 'string' && command.uuid) || nextUuid(step);
  tell(step, runId, { type: 'taken', runId });
  step.events.push(emptyResult(runId, { reason: 'error', error }));
}

function problemWithMove({ resources: { playbook }, session }: AgentContext, event: PlaybookInput): string | undefined {
  if (!playbook) return 'the agent has no playbook';
  return playbook.problemWithHostEvent(event.type) ?? playbook.send(session.playbook, plainCopy(event)).problem;
}

export function problemIn(context: AgentContext, command: AgentChartEvent): string | undefined {
  const { resources } = context;
  const problem = problemWith(command);
  if (command.type === 'playbook') return problem ?? problemWithMove(context, command.event)?.replace(/\.$/, '');
  if (command.type === 'rewind' && !context.settings.hasStore)
    return 'it reads the journal, so the agent needs a store. memoryStore() will do';
  if (problem || command.type !== 'configure') return problem;
  const { tools, params } = command;
  return (
    resources.problemWithParams(params) ??
    (tools && resources.knowsTools() ? resources.problemWithTools(tools) : undefined)
  );
}

export function refuseInvalid(step: AgentStep, command: Deferred): void {
  const message = `The ${command.type} event was not accepted: ${problemIn(step.context, command)}.`;
  refuse(step, command, { kind: command.type === 'prompt' ? 'invalid_prompt' : 'configuration', message });
}

export function enqueuePrompt(step: AgentStep, { content, delivery = 'queue', id, uuid }: PromptCommand): void {
  const prompt = {
    uuid: uuid ?? nextUuid(step),
    ...(id !== undefined && { id }),
    content: promptBlocks(content),
    delivery,
  };
  record(step, { type: 'queued', prompt });
}

export function deliver(step: AgentStep, { uuid, content }: QueuedPrompt, steered: boolean): void {
  record(step, { type: 'delivered', uuid, ...(steered && { steered }) });
  step.events.push({ type: 'user', runId: step.context.run.id, uuid, message: { role: 'user', content } });
}

/** Once `beforeTurn` has answered, they wait for the next turn, so that no prompt reaches the model unseen by it. */
export function deliverSteeringPrompts(step: AgentStep): void {
  const { session, run } = step.context;
  const steering = session.queue.filter(({ delivery }) => delivery === 'steer');
  if (steering.length === 0 || run.task === 'compact' || run.plan || awaitsServerResult(session.messages)) return;
  for (const prompt of steering) deliver(step, prompt, true);
}

/** `continue` finishes what a crash or a handover left, but does not put a cancelled or failed run before waiting prompts. */
export const nextWorkIsPrompt = (session: Session): boolean =>
  session.queue.length > 0 && !session.round && !(session.work === 'open' && hasUnfinishedWork(session));

/** A cancel or a failure holds the waiting prompts. A limit does not. */
export const endHeldQueue = ({ work, lastReason }: Session): boolean =>
  work !== 'open' && (isFailure(lastReason) || lastReason.startsWith('aborted'));

export function withdraw(step: AgentStep, uuid: string): void {
  if (step.context.session.queue.some((prompt) => prompt.uuid === uuid)) record(step, { type: 'withdrawn', uuid });
}

/** Names only choose among the agent's tools. A list that holds a tool takes their place. */
export function configure(step: AgentStep, command: ConfigureCommand): void {
  const { model, params, system, tools, instructions, uuid = nextUuid(step) } = command;
  const { settings, session } = step.context;
  const own = tools?.some((tool) => typeof tool !== 'string') ? [...tools] : undefined;
  const config = plainCopy({
    model,
    system,
    tools: tools?.flatMap((tool) => toolKey(tool) ?? []),
    params,
    instructions,
  });
  const hasWholeTools = own ?? settings.overrides.tools;
  const isInHistory = (session.direction?.via ?? 'history') === 'history';
  const keepsPrefix = !hasWholeTools || (isInHistory && fitInHistory(own) && fitInHistory(settings.overrides.tools));
  record(step, {
    type: 'configured',
    uuid,
    config,
    ...(tools && keepsPrefix && { keepsPrefix }),
  });
  const overrides = {
    system: config.system ?? settings.overrides.system,
    tools: tools ? own : settings.overrides.tools,
  };
  step.context.settings = { ...settings, overrides };
}

export const requestKey = ({ type, toolUseId }: AnswerCommand): RequestKey =>
  type === 'respond' ? { toolUseId, kind: 'tool' } : { toolUseId };

export function isAskedFor({ session }: AgentContext, command: AgentChartEvent): command is AnswerCommand {
  const isAnswer = command.type === 'approve' || command.type === 'deny' || command.type === 'respond';
  return isAnswer && openRequests(session.round).some((request) => isSameRequest(request, requestKey(command)));
}

/** It carries an input or an output, which has a schema to pass. */
export const hasData = (command: AgentChartEvent): boolean =>
  (command.type === 'approve' && command.input !== undefined) ||
  (command.type === 'respond' && command.error === undefined);

function toAnswer(command: AnswerCommand): ApprovalAnswer {
  if (command.type === 'approve') return { approved: true, input: command.input };
  if (command.type === 'deny') return { approved: false, message: command.message };
  return command.error === undefined
    ? { approved: true, output: command.output }
    : { approved: false, message: command.error };
}

export function recordAnswer(step: AgentStep, command: AnswerCommand): void {
  record(step, { type: 'answered', ...requestKey(command), answer: plainCopy(toAnswer(command)) });
}

export function forwardAnswer(step: AgentStep, key: RequestKey): void {
  const { request, answer } = approvalOf(step.context.session.round, key) ?? {};
  if (request && answer) step.actions.push(sendTo('turn', { type: 'answer', request, answer } satisfies AnswerEvent));
}

/** A resumed call asks again, and the request that was stored stands, with its assignee. */
export function announceRequest(step: AgentStep, asked: ApprovalRequest): void {
  const { kind, ...request } = approvalOf(step.context.session.round, asked)?.request ?? asked;
  step.events.push({ type: kind ? 'tool_request' : 'approval_request', runId: step.context.run.id, ...request });
}
