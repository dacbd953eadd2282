import { isPausedReply, type Message, serverCallId } from '../../machines/messages/messages.ts';
import { indexOf } from '../anthropic/history-index.ts';
import { withCitationsMoved } from './citations.ts';
import { missingTools, type Offer, strandedCalls, withoutMentions } from './missing-tools.ts';
import { type Repair, restoreStructure } from './repair.ts';
import { isServerSummary, mapBlocks, note, withoutSignedThinking } from './rounds.ts';

const START_IS_GONE = note('The messages before this point were removed.');
const CALL_IS_GONE = note(
  'A tool that you were using has been removed, and its call did not finish. Go on without it.',
);

function opensWithReply(messages: readonly Message[]): boolean {
  const first = messages.find(({ role }) => role !== 'system');
  return first?.role === 'assistant' && !first.content.some(isServerSummary);
}

/** Thinking is bound to the tools too, so none of it outlives a tool that the history mentions. */
function fitToTools(messages: readonly Message[], offer: Offer): Repair {
  const [missing, stranded] = [missingTools(messages, offer.tools), strandedCalls(messages, offer)];
  const changes = [
    ...missing.map((name) => `Removed the references to the tool ${name}, which is gone.`),
    ...stranded.map((id) => `Removed the server call ${id}, whose tool is gone.`),
  ];
  if (changes.length === 0) return { messages, changes };
  const kept = withoutSignedThinking(
    withoutMentions(messages, missing).map((message) =>
      mapBlocks(message, (block) => (stranded.includes(serverCallId(block) ?? '') ? undefined : block)),
    ),
  );
  const leavesPrefill = stranded.length > 0 && isPausedReply(messages.at(-1));
  return { messages: leavesPrefill ? [...kept, CALL_IS_GONE] : kept, changes };
}

/**
 * `next` is `before` with something removed, and `offer`, if given, may lack tools that `before` had. Takes along all that
 * depended on what went, so that the API accepts the result if it accepted `before`.
 */
export function withoutDependents(before: readonly Message[], next: readonly Message[], offer?: Offer): Repair {
  const defined = indexOf(before).definedTools;
  const undefinedNow = defined.size > 0 ? [...new Set(defined.keys()).difference(indexOf(next).definedTools)] : [];
  const fitted = offer ? fitToTools(next, offer) : { messages: withoutMentions(next, undefinedNow), changes: [] };
  const opened =
    opensWithReply(fitted.messages) && !opensWithReply(before) ? [START_IS_GONE, ...fitted.messages] : fitted.messages;
  const { messages, changes } = restoreStructure(opened);
  return { messages: withCitationsMoved(before, messages), changes: [...fitted.changes, ...changes] };
}
