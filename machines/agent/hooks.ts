import type { Failure } from '../contract/failure.ts';
import { leadLengthOf } from '../journal/answer.ts';
import type { JournalEntry } from '../journal/entries.ts';
import { awaitsServerResult, hasUnfinishedWork, isPause, type Session } from '../journal/session.ts';
import { textOf } from '../messages/messages.ts';
import { whatIsOffered } from './admission.ts';
import { addNote, answerWith } from './after-turn.ts';
import type { AgentContext, AgentStep, Review } from './contract.ts';
import { mayNotFinish } from './playbook.ts';
import { changeRun, record } from './record.ts';

const REMINDER = '[Reminder, not from the user] ';

export const stateOf = ({ session, settings }: Pick<AgentContext, 'session' | 'settings'>): unknown =>
  session.state === undefined ? settings.initialState : session.state;

/** A paused reply must stay last, and while a server call waits the API takes nothing but results. */
export const takesNotes = (session: Session): boolean =>
  !isPause(session.stopReason) && !awaitsServerResult(session.messages);

function lastReminder({ messages }: Session): string | undefined {
  for (let at = messages.length - 1; at >= 0; at--) {
    const block = messages[at]?.role === 'user' ? messages[at]?.content[0] : undefined;
    if (block?.type === 'text' && block.text.startsWith(REMINDER)) return block.text;
  }
  return undefined;
}

/** It is sent when it has changed, or compaction has removed it. */
export function remind(step: AgentStep): void {
  const { session, run } = step.context;
  const text = run.plan?.reminder && REMINDER + run.plan.reminder;
  if (text && text !== lastReminder(session) && takesNotes(session)) addNote(step, text);
}

export const checksAnswers = (context: AgentContext): boolean =>
  context.settings.hasOutput || context.settings.hasReviewer || mayNotFinish(context);

export const tooEarly = (context: AgentContext): Review => ({
  retry: `The work is not at a point where you may finish. ${whatIsOffered(context)}`,
});

export function proposeAnswer(step: AgentStep): void {
  const { text, answerFrom } = step.context.run;
  const { proposal } = step.context.session;
  if (proposal?.text !== text || proposal.answerFrom !== answerFrom)
    record(step, { type: 'proposed', text, answerFrom });
}

/** A last reply is stored before its turn ends. It is proposed in the same write, or a crash would let it pass unchecked. */
export function proposeWithReply(step: AgentStep, entries: readonly JournalEntry[]): void {
  const { session, run } = step.context;
  const reply = entries.find((entry) => entry.type === 'replied');
  if (!reply || !checksAnswers(step.context) || hasUnfinishedWork(session)) return;
  const last = { text: textOf(reply.content), leadLength: leadLengthOf(reply.content) };
  record(step, { type: 'proposed', ...answerWith(run, last) });
}

/** The answer does not stand. With `retract`, it leaves the history and the result too. */
export function returnAnswer(step: AgentStep): void {
  const { session, run } = step.context;
  const retracted = run.review?.retract ? session.answer : [];
  record(step, { type: 'returned', retracted: retracted.map(({ uuid }) => uuid) });
  for (const block of retracted) {
    step.events.push({ type: 'tombstone', runId: run.id, message: { type: 'assistant', runId: run.id, ...block } });
  }
  if (run.review?.retract) changeRun(step, { text: '' });
}

export function giveFeedback(step: AgentStep): void {
  const { retry, retract } = step.context.run.review ?? {};
  const what = retract ? 'was withdrawn, and nobody sees it any more' : 'was not accepted';
  addNote(step, `[Review, not from the user] Your answer ${what}: ${retry}`);
}

export const rejection = ({ retry, isInvalid }: Review = { retry: '' }): Failure =>
  isInvalid
    ? { kind: 'invalid_output', message: retry }
    : { kind: 'rejected_answer', message: `The review kept sending the answer back: ${retry}` };
