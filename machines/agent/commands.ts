import type { AgentCommand, AnswerCommand, ConfigureCommand, PromptCommand } from '../contract/commands.ts';
import type { Failure } from '../contract/failure.ts';
import type { ApprovalAnswer, ApprovalRequest, QueuedPrompt } from '../journal/entries.ts';
import { plainCopy } from '../messages/messages.ts';
import { approvalOf } from '../journal/round.ts';
import { awaitsServerResult, hasUnfinishedWork, type Session } from '../journal/session.ts';
import { NO_USAGE } from '../messages/usage.ts';
import { problemWith, promptBlocks, toolKey } from './check-command.ts';
import type { Step } from './step.ts';

/** A command that cannot be carried out is answered as a run of its own, which has only a result. */
export function refuse(step: Step, command: AgentCommand, error: Failure): void {
  const runId = (command.type === 'prompt' && typeof command.uuid === 'string' && command.uuid) || step.nextUuid();
  step.events.push({ type: 'result', runId, reason: 'error', text: '', usage: NO_USAGE, turnCount: 0, error });
}

export function refuseInvalid(step: Step, command: AgentCommand): void {
  const message = `The ${command.type} event was not accepted: ${problemWith(command)}.`;
  refuse(step, command, { kind: command.type === 'prompt' ? 'invalid_prompt' : 'configuration', message });
}

export function enqueuePrompt(step: Step, { content, delivery = 'queue', id, uuid }: PromptCommand): void {
  const prompt = {
    uuid: uuid ?? step.nextUuid(),
    ...(id !== undefined && { id }),
    content: promptBlocks(content),
    delivery,
  };
  step.record({ type: 'queued', prompt });
  step.context.held = false;
}

export function deliver(step: Step, { uuid, content }: QueuedPrompt, steered: boolean): void {
  step.record({ type: 'delivered', uuid, ...(steered && { steered }) });
  step.events.push({ type: 'user', runId: step.runId, uuid, message: { role: 'user', content } });
}

export function deliverSteeringPrompts(step: Step): void {
  const { session, run } = step.context;
  const steering = session.queue.filter(({ delivery }) => delivery === 'steer');
  if (steering.length === 0 || run.task === 'compact' || awaitsServerResult(session.messages)) return;
  for (const prompt of steering) deliver(step, prompt, true);
}

/** `continue` finishes what a crash or a handover left, but does not put a cancelled or failed run before waiting prompts. */
export const nextWorkIsPrompt = (session: Session): boolean =>
  session.queue.length > 0 && !session.round && !(session.work === 'open' && hasUnfinishedWork(session));

export function withdraw(step: Step, uuid: string): void {
  if (step.context.session.queue.some((prompt) => prompt.uuid === uuid)) step.record({ type: 'withdrawn', uuid });
}

export function configure(step: Step, { model, system, tools }: ConfigureCommand): void {
  const names = tools?.flatMap((tool) => toolKey(tool) ?? []);
  const config = plainCopy({ model, system, tools: names });
  step.record({ type: 'configured', config });
  step.context.overrides = {
    ...step.context.overrides,
    ...(config.system !== undefined && { system: config.system }),
    ...(tools && { tools: [...tools] }),
  };
}

export function recordAnswer(step: Step, command: AnswerCommand): void {
  const answer: ApprovalAnswer =
    command.type === 'approve'
      ? { approved: true, input: command.input }
      : { approved: false, message: command.message };
  step.record({ type: 'answered', toolUseId: command.toolUseId, answer: plainCopy(answer) });
}

export function forwardAnswer(step: Step, toolUseId: string): void {
  const approval = approvalOf(step.context.session.round, toolUseId);
  if (approval?.answer) step.toTurn = { type: 'answer', request: approval.request, answer: approval.answer };
}

export function announceRequest(step: Step, request: ApprovalRequest): void {
  step.events.push({ type: 'approval_request', runId: step.runId, ...request });
}
