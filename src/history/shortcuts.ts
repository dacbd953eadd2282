import type { Failure } from '../../machines/contract/failure.ts';
import { isRecord, type Message } from '../../machines/messages/messages.ts';
import { isMedia, type Place, replaceBlocks, withoutOlderMedia } from './media.ts';
import { startOfUnsent, withoutThinking } from './rounds.ts';
import type { IsNamed } from './suspects.ts';

const TOO_MANY = /too (many|much)|maximum of \d+|many-image/i;

const isAboutDownload = ({ code, message }: Failure): boolean => /download|\burl\b/i.test(`${code} ${message}`);

function isAtPath({ paths = [] }: Failure, place: Place): boolean {
  return paths
    .map((path) => (path.match(/\d+/g) ?? []).map(Number))
    .some((path) => path.length >= 2 && path.every((index, at) => place[at] === index));
}

const isFetched = (block: object): boolean =>
  'source' in block && isRecord(block.source) && block.source.type === 'url';

/** The blocks that a failure points at, by their path, their type or their kind of media. */
export function namedBy(failure: Failure): IsNamed {
  const unknownType = /Input tag '([^']+)'/.exec(failure.message)?.[1];
  const isDownload = isAboutDownload(failure);
  return (block, place) => {
    if (block.type === unknownType) return true;
    if (failure.paths?.length) return isAtPath(failure, place);
    return failure.kind === 'media_refused' && isMedia(block) && (!isDownload || isFetched(block));
  };
}

interface Shortcut {
  messages: Message[];
  change: string;
  /** The same error may call for the same edit again. */
  mayTakeMore?: boolean;
}

const REPLACED = 'Replaced a block that the API refused with a note.';

/** The history without what a known error is about, if the error leaves no doubt. */
export function shortcut(messages: readonly Message[], failure: Failure): Shortcut | undefined {
  if (failure.kind === 'stale_thinking') {
    const next = withoutThinking(messages);
    const isSame = messages.every((message, at) => message === next[at]);
    return isSame ? undefined : { messages: next, change: 'Removed thinking that the API no longer accepts.' };
  }
  const reason = failure.message
    .replace(/^\d{3} (messages\S+ )?| \((error_code|request_id|path|type): [^]*$/g, '')
    .slice(0, 200)
    .toWellFormed();
  if (failure.kind === 'media_refused' && TOO_MANY.test(reason)) {
    const next = withoutOlderMedia(messages, reason);
    return next && { messages: next, change: REPLACED, mayTakeMore: true };
  }
  // Text is left to the search, which tells a prompt from the rest.
  const isNamed: IsNamed = (block, place) =>
    block.type !== 'text' && messages[place[0] ?? 0]?.role === 'user' && namedBy(failure)(block, place);
  const isVague = failure.kind === 'media_refused' && !failure.paths?.length;
  // The API has accepted older media before, although it has to download a URL again.
  const from = isVague && !isAboutDownload(failure) ? startOfUnsent(messages) : 0;
  let count = 0;
  const next = replaceBlocks(
    messages,
    reason,
    (block, place) => (place[0] ?? 0) >= from && isNamed(block, place) && ++count > 0,
  );
  return next && !(isVague && count > 1) ? { messages: next, change: REPLACED } : undefined;
}
