import type { MendInput, Revision } from '../../machines/agent/contract.ts';
import { type Block, isToolResult, type Message } from '../../machines/protocol/messages.ts';
import { editTo } from './edit.ts';
import { mapBlocks, withoutThinking } from './rounds.ts';

/** A message's index, a block's, and for a block inside a result its index there. */
type Place = readonly number[];

const isMedia = ({ type }: { type: string }): boolean => type === 'image' || type === 'document';

function replaceMedia(messages: readonly Message[], reason: string, isChosen: (place: Place) => boolean): Message[] {
  const noteFor = ({ type }: { type: string }): { type: 'text'; text: string } => ({
    type: 'text',
    text: `[The API refused this ${type}, so it was removed: ${reason}]`,
  });
  return messages.map((message, m) =>
    mapBlocks(message, (block, b): Block => {
      if (isMedia(block) && isChosen([m, b])) return noteFor(block);
      if (!isToolResult(block) || !Array.isArray(block.content)) return block;
      const before = block.content;
      const content = before.map((inner, i) => (isMedia(inner) && isChosen([m, b, i]) ? noteFor(inner) : inner));
      return content.some((inner, i) => inner !== before[i]) ? { ...block, content } : block;
    }),
  );
}

/** Removes as little as it can: what the error names, else the newest media, and on the last try all of it. */
function withoutRefusedMedia({ session: { messages }, failure, isLastTry }: MendInput): Message[] | undefined {
  const named = (failure?.paths ?? []).map((path) => (path.match(/\d+/g) ?? []).map(Number));
  const unsentFrom = messages.findLastIndex(({ role }) => role === 'assistant') + 1;
  const choices: ((place: Place) => boolean)[] = [
    (place) => named.some((path) => path.length >= 2 && path.every((index, at) => place[at] === index)),
    ([m = 0]) => m >= unsentFrom,
    () => true,
  ];
  const reason = (failure?.message ?? '')
    .replace(/^\d{3} (messages\S+ )?| \((error_code|request_id|path|type): [^]*$/g, '')
    .slice(0, 200)
    .toWellFormed();
  return (isLastTry ? choices.slice(-1) : choices)
    .map((isChosen) => replaceMedia(messages, reason, isChosen))
    .find((next) => next.some((message, at) => message !== messages[at]));
}

/** Removes what the API refused, for good. With nothing to remove there is no edit, and the error stands. */
export function mendHistory(input: MendInput, overhead: number): Revision {
  const { session, failure } = input;
  if (failure?.kind === 'stale_thinking') {
    const next = withoutThinking(session.messages);
    if (session.messages.every((message, at) => message === next[at])) return {};
    return { edit: editTo(session, next, overhead), repairs: ['Removed thinking that the API no longer accepts.'] };
  }
  const next = withoutRefusedMedia(input);
  if (!next) return {};
  const request = session.request.flatMap((at) => next[at] ?? []);
  return {
    edit: editTo(session, next, overhead, request),
    repairs: ['Replaced media that the API refused with a note.'],
  };
}
