import type { ApprovalRequest, JournalEntry } from '../../machines/journal/entries.ts';
import { isSameRequest, openRequests, type RequestKey, waitingCallId } from '../../machines/journal/round.ts';
import { isPrompt } from '../../machines/journal/session.ts';
import type { Block, Message } from '../../machines/messages/messages.ts';
import type { JournalRecord, SessionSummary } from './store.ts';
import { isSubAgentPrompt } from './sub-sessions.ts';

/** What a list needs to know of a session: a small fold of its records, as plain JSON, which a store can keep beside them. */
export interface Listing {
  owner?: string | undefined;
  /** From `renameSession`. */
  title?: string | undefined;
  /** The start of the first prompt that has text. A prompt of the history that the session began with has no uuid. */
  opening?: { uuid?: string; text: string } | undefined;
  isSubAgent?: boolean | undefined;
  /** The session began in format 1, which stored neither an owner nor that it is a sub-agent's. */
  isFormat1?: boolean | undefined;
  /** The requests of the calls that have no result. */
  requests: (RequestKey & { callId: string; isAnswered?: true })[];
}

const OPENING_LENGTH = 80;

function openingOf(content: readonly Block[]): string {
  const texts = content.flatMap((block) => (block.type === 'text' ? block.text.trimStart().slice(0, 2_000) : []));
  const words = texts.join(' ').replace(/\s+/g, ' ').trim();
  return Array.from(words).slice(0, OPENING_LENGTH).join('').trimEnd();
}

function openWith(listing: Listing, content: readonly Block[], uuid?: string): Listing {
  const text = listing.opening ? '' : openingOf(content);
  return text ? { ...listing, opening: { ...(uuid !== undefined && { uuid }), text } } : listing;
}

const seedWith = (listing: Listing, messages: readonly Message[] = []): Listing =>
  messages.filter(isPrompt).reduce((seeded, { content }) => openWith(seeded, content), listing);

const waitFor = (request: ApprovalRequest): Listing['requests'][number] => ({
  toolUseId: request.toolUseId,
  ...(request.kind && { kind: request.kind }),
  callId: waitingCallId(request),
});

function apply(listing: Listing, entry: JournalEntry): Listing {
  const { requests } = listing;
  switch (entry.type) {
    case 'labelled': {
      const { owner = listing.owner, title = listing.title, subAgent = listing.isSubAgent } = entry;
      return { ...listing, owner, title, isSubAgent: subAgent };
    }
    case 'seeded':
      return seedWith(listing, entry.messages);
    case 'checkpoint':
      return { ...seedWith(listing, entry.session.messages), requests: openRequests(entry.session.round).map(waitFor) };
    case 'queued': {
      const opened = openWith(listing, entry.prompt.content, entry.prompt.uuid);
      if (!listing.isFormat1 || listing.isSubAgent !== undefined) return opened;
      return { ...opened, isSubAgent: isSubAgentPrompt(entry.prompt) };
    }
    case 'withdrawn':
      return listing.opening?.uuid === entry.uuid ? { ...listing, opening: undefined } : listing;
    case 'rewound':
      return listing.opening?.uuid === entry.before ? { ...listing, opening: undefined } : listing;
    case 'asked':
      if (requests.some((request) => isSameRequest(request, entry.request))) return listing;
      return { ...listing, requests: [...requests, waitFor(entry.request)] };
    case 'answered':
      return {
        ...listing,
        requests: requests.map((request) =>
          isSameRequest(request, entry) ? { ...request, isAnswered: true } : request,
        ),
      };
    case 'settled':
      return { ...listing, requests: requests.filter(({ callId }) => callId !== entry.result.tool_use_id) };
    case 'replied':
      return { ...listing, requests: [] };
    default:
      return listing;
  }
}

/** The listing after one more record. Before the first record there is none. */
export const nextListing = (listing: Listing | undefined, { time, entries }: JournalRecord): Listing =>
  entries.reduce(apply, listing ?? { ...(time === undefined && { isFormat1: true }), requests: [] });

export const listingOf = (records: readonly JournalRecord[], before?: Listing): Listing | undefined =>
  records.reduce<Listing | undefined>(nextListing, before);

/** Most records leave such a listing as it is, so a store need not read it to append them. */
export const isQuiet = ({ opening, requests }: Listing): boolean => opening !== undefined && requests.length === 0;

const STIRRING: JournalEntry['type'][] = ['labelled', 'checkpoint', 'withdrawn', 'rewound', 'asked'];

/** Whether a record can change a listing that is quiet. */
export const stirsListing = ({ entries }: JournalRecord): boolean =>
  entries.some(({ type }) => STIRRING.includes(type));

/** The chat handlers that wrote format 1 kept the owner only in the id, as `<owner>/<chat>` with both parts URI-encoded. */
function ownerInId(sessionId: string): string | undefined {
  try {
    const parts = sessionId.split('/').map(decodeURIComponent);
    const isChat = parts.length === 2 && parts.every(Boolean) && parts.map(encodeURIComponent).join('/') === sessionId;
    return isChat ? parts[0] : undefined;
  } catch {
    return undefined;
  }
}

export const ownerOf = (sessionId: string, { owner, isFormat1 }: Listing): string | undefined =>
  owner ?? (isFormat1 ? ownerInId(sessionId) : undefined);

export const titleOf = ({ title, opening }: Listing): string => title ?? opening?.text ?? '';

/** A sub-agent's id always has a `/`. */
export const isListed = (sessionId: string, { isSubAgent }: Listing): boolean =>
  !(isSubAgent && sessionId.includes('/'));

export const summaryOf = (sessionId: string, listing: Listing, updatedAt: number): SessionSummary => ({
  sessionId,
  title: titleOf(listing),
  updatedAt,
  waiting: listing.requests.some(({ isAnswered }) => !isAnswered),
});
