import type { MendInput, Revision } from '../../machines/agent/contract.ts';
import type { Message } from '../../machines/messages/messages.ts';
import { editTo } from './edit.ts';
import { isMedia, type Place, replaceBlocks, withoutOlderMedia } from './media.ts';
import { startOfUnsent, withoutThinking } from './rounds.ts';

const TOO_MANY = /too (many|much)|maximum of \d+|many-image/i;

/** Removes as little as it can: what the error names, else the newest media, and on the last try all of it. */
function withoutRefusedBlocks({ session: { messages }, failure, isLastTry }: MendInput): Message[] | undefined {
  const named = (failure?.paths ?? []).map((path) => (path.match(/\d+/g) ?? []).map(Number));
  const isNamed = (place: Place): boolean =>
    named.some((path) => path.length >= 2 && path.every((index, at) => place[at] === index));
  const unsentFrom = startOfUnsent(messages);
  const isUnsent = ([m = 0]: Place): boolean => m >= unsentFrom;
  const reason = (failure?.message ?? '')
    .replace(/^\d{3} (messages\S+ )?| \((error_code|request_id|path|type): [^]*$/g, '')
    .slice(0, 200)
    .toWellFormed();
  // A block that the API does not take would otherwise fail every later request. The user's words are never replaced.
  if (failure?.kind === 'rejected') {
    const unknownType = /Input tag '([^']+)'/.exec(reason)?.[1];
    const isRefused = (type: string, place: Place): boolean =>
      type !== 'text' && (type === unknownType || isNamed(place));
    return replaceBlocks(
      messages,
      reason,
      ({ type }, place) => messages[place[0] ?? 0]?.role === 'user' && isRefused(type, place),
    );
  }
  const without = (isChosen: (place: Place) => boolean): Message[] | undefined =>
    replaceBlocks(messages, reason, (block, place) => isMedia(block) && isChosen(place));
  if (isLastTry) return without(() => true);
  if (TOO_MANY.test(reason)) return withoutOlderMedia(messages, reason);
  return without(isNamed) ?? without(isUnsent) ?? without(() => true);
}

/** Removes what the API refused, for good. With nothing to remove there is no edit, and the error stands. */
export function mendHistory(input: MendInput, overhead: number): Revision {
  const { session, failure } = input;
  if (failure?.kind === 'stale_thinking') {
    const next = withoutThinking(session.messages);
    if (session.messages.every((message, at) => message === next[at])) return {};
    return { edit: editTo(session, next, overhead), repairs: ['Removed thinking that the API no longer accepts.'] };
  }
  const next = withoutRefusedBlocks(input);
  if (!next) return {};
  const request = session.request.flatMap((at) => next[at] ?? []);
  return {
    edit: editTo(session, next, overhead, request),
    repairs: ['Replaced a block that the API refused with a note.'],
  };
}
