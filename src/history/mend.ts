import type { Mend, MendInput } from '../../machines/agent/contract.ts';
import { MOST_TRIALS } from '../../machines/agent/diagnosis.ts';
import type { Failure } from '../../machines/contract/failure.ts';
import { applyEntries, isPrompt, messagesToSend, type Session } from '../../machines/journal/session.ts';
import { isToolResult, type Message } from '../../machines/messages/messages.ts';
import { editTo, requestOf } from './edit.ts';
import { mapBlocks, startOfUnsent, withoutSignedThinking } from './rounds.ts';
import { type Candidate, search } from './search.ts';
import { emptied } from './suspects.ts';

const PROMPT_REMOVED = 'Removed the prompt that was refused from what the model is sent.';

function failWithout(session: Session, next: readonly Message[], overhead: number, change: string): Mend {
  const request = requestOf(session).filter((message) => next.includes(message));
  return { next: 'fail', edit: editTo(session, next, overhead, request), repairs: [change] };
}

/**
 * Refusals go on for as long as the refused turn is sent. A prompt that has had replies stays as a note, with their
 * calls, so that the model knows what has run.
 */
function afterRefusal(session: Session, overhead: number): Mend {
  const { messages, request } = session;
  const unsentFrom = startOfUnsent(messages);
  const next = messages.flatMap((message, at) => {
    if (at < unsentFrom) return request.includes(at) ? mapBlocks(message, emptied) : message;
    if (isPrompt(message)) return [];
    return mapBlocks(message, (block) => (isToolResult(block) && !block.is_error ? emptied(block) : block));
  });
  const hadResults = messages[unsentFrom]?.content.some(isToolResult);
  return failWithout(session, next, overhead, PROMPT_REMOVED + (hadResults ? ' The last results went with it.' : ''));
}

function toTrial(session: Session, { by, messages, request, changes }: Candidate, overhead: number): Mend {
  if (by === 'retry' && changes.length === 0) return { next: by, messages: messagesToSend(session) };
  const edit = editTo(session, messages, overhead, request);
  const edited = applyEntries(session, [{ type: 'edited', edit }]);
  return {
    next: by,
    edit,
    repairs: [...new Set(changes)],
    // The trivial history stands alone.
    messages: request.length === 0 && by === 'probe' ? edited.messages : messagesToSend(edited),
  };
}

/** A gateway or a platform may take no system message, or no change of tools, for a model that does. */
function withoutDirections(session: Session, { message: error }: Failure, overhead: number): Mend | undefined {
  const { message, ...direction } = session.direction ?? {};
  if (session.direction?.via !== 'history' || !(message ?? /system|beta|tool_(addition|removal)/i.test(error)))
    return undefined;
  const edit = editTo(session, withoutSignedThinking(session.messages), overhead);
  const { messages } = applyEntries(session, [{ type: 'edited', edit }]);
  const repairs = [
    'The API took no system message, so changes of tools and instructions now go in the request, at the price of the cache.',
  ];
  return { next: 'retry', edit, messages, repairs, direction: { ...direction, via: 'refused' } };
}

/** What to do next about a refused request. The search is played again with the verdicts so far, so it needs no state. */
export function mendHistory({ session, failure, verdicts }: MendInput, overhead: number): Mend {
  if (!failure) return { next: 'fail' };
  if (failure.kind === 'refusal') return afterRefusal(session, overhead);
  const first = withoutDirections(session, failure, overhead);
  if (first && verdicts.length === 0) return first;
  const budget = { left: MOST_TRIALS - (first ? 1 : 0) };
  const steps = search(session, failure, budget);
  let step = steps.next();
  for (const verdict of verdicts.slice(first ? 1 : 0)) {
    budget.left -= 1;
    step = steps.next(verdict);
  }
  if (!step.done) return toTrial(session, step.value, overhead);
  const finding = step.value;
  if (finding.cause !== 'prompt') return { next: finding.cause === 'size' ? 'compact' : 'fail' };
  const next = session.messages.filter((_, at) => !finding.at.includes(at));
  return failWithout(session, next, overhead, PROMPT_REMOVED);
}
