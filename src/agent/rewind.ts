import type { Rewinding } from '../../machines/agent/rewind.ts';
import { FailureError } from '../../machines/contract/failure.ts';
import type { Entry, JournalEntry } from '../../machines/journal/entries.ts';
import type { Mail } from '../../machines/journal/mail.ts';
import { lastMoveByWrite } from '../../machines/journal/moves.ts';
import { editIn } from '../../machines/journal/round.ts';
import { applyEntries } from '../../machines/journal/fold.ts';
import { EMPTY_SESSION, REWOUND_FIELDS, type Session } from '../../machines/journal/session.ts';
import { isToolUse, type ToolUseBlock } from '../../machines/messages/messages.ts';
import { cutAt, readJournal } from '../stores/read-journal.ts';

const LONGEST_INPUT = 500;
const MOST_WRITES_LISTED = 100;

interface Write {
  call: ToolUseBlock;
  outcome: string;
  /** Those that were not taken back. A call can run again after a crash. */
  starts: number;
}

const outcomeOf = (isError: boolean | undefined): string =>
  isError ? 'it failed or was stopped, and may have taken effect' : 'it succeeded';

/** The calls among these entries that may have changed something. The journal has no start for one that the host answers. */
function writesIn(entries: readonly JournalEntry[], isRead: (name: string) => boolean): Write[] {
  const calls = new Map<string, Write>();
  const all: Write[] = [];
  const start = (id: string, by: number): unknown =>
    Object.assign(calls.get(id) ?? {}, { starts: (calls.get(id)?.starts ?? 0) + by });
  const end = (id: string, isError: boolean | undefined): unknown =>
    Object.assign(calls.get(id) ?? {}, { outcome: outcomeOf(isError) });
  for (const entry of entries) {
    if (entry.type === 'replied')
      for (const call of entry.content.filter(isToolUse)) {
        const write = { call, outcome: outcomeOf(true), starts: 0 };
        calls.set(call.id, write);
        all.push(write);
      }
    if (entry.type === 'started') start(entry.toolUseId, 1);
    if (entry.type === 'unstarted') start(entry.toolUseId, -1);
    if (entry.type === 'asked' && entry.request.kind && !isRead(entry.request.name)) start(entry.request.toolUseId, 1);
    if (entry.type === 'answered') {
      const write = calls.get(entry.toolUseId);
      if (write) write.call = { ...write.call, ...editIn(entry.answer) };
    }
    if (entry.type === 'settled' && !entry.background) end(entry.result.tool_use_id, entry.result.is_error);
    if (entry.type === 'posted' && 'outcome' in entry.mail)
      end(entry.mail.outcome.toolUseId, entry.mail.outcome.isError);
  }
  return all.filter(({ starts }) => starts > 0);
}

/** It has what the model wrote, and none of a tool's text, which must not reach it in a user's message. */
function noteOf(writes: readonly Write[]): Mail[] {
  if (writes.length === 0) return [];
  const lines = writes.slice(-MOST_WRITES_LISTED).map(({ call, outcome }) => {
    const json = JSON.stringify(call.input);
    return `- ${call.name} ${json.length > LONGEST_INPUT ? `${json.slice(0, LONGEST_INPUT)}…` : json}: ${outcome}`;
  });
  const unlisted = writes.length - lines.length;
  const note = [
    'The conversation was taken back to this point, but calls that you made in the removed part were not undone:',
    ...(unlisted > 0 ? [`- ${unlisted} earlier calls, which are not listed`] : []),
    ...lines,
  ];
  return [{ uuid: '', note: note.join('\n').toWellFormed() }];
}

/** Outcomes that came late, for calls that stay in the history. */
function outcomesOfEarlierCalls(later: readonly JournalEntry[]): Mail[] {
  const blocks = later.flatMap((entry) => (entry.type === 'replied' ? entry.content : []));
  const goneIds = new Set(blocks.filter(isToolUse).map(({ id }) => id));
  return later.flatMap((entry) =>
    entry.type === 'posted' && 'outcome' in entry.mail && !goneIds.has(entry.mail.outcome.toolUseId) ? entry.mail : [],
  );
}

const keyOf = (mail: Mail): string => ('outcome' in mail ? mail.outcome.toolUseId : mail.uuid);

function entryFor(before: string, then: Session, later: readonly JournalEntry[]): Entry<'rewound'> {
  const now = applyEntries(then, later);
  // Settings stay, so the thinking that comes back may be bound to others.
  const { staleThinking } = applyEntries(
    then,
    later.filter(({ type }) => type === 'configured'),
  );
  const changedAt = then.messages.findIndex((message, at) => message !== now.messages[at]);
  const kept = changedAt < 0 ? then.messages.length : changedAt;
  const taken = new Set(then.promptIds).difference(new Set(then.queue.map(({ id }) => id)));
  const restored: Session = {
    ...then,
    work: then.work === 'open' ? 'cancelled' : then.work,
    staleThinking: staleThinking || now.staleThinking,
  };
  return {
    type: 'rewound',
    before,
    parts: [[0, kept], ...then.messages.slice(kept)],
    session: Object.fromEntries(REWOUND_FIELDS.map((field) => [field, restored[field]])),
    freedIds: now.promptIds.filter((id) => !taken.has(id)),
  };
}

/** Works out, from all of a journal, what it takes to go back to before a prompt. */
export function planRewind(
  entries: readonly JournalEntry[],
  before: string,
  isRead: (name: string) => boolean,
): Rewinding {
  const at = entries.findLastIndex((entry) => entry.type === 'delivered' && entry.uuid === before);
  const gone = at < 0 ? undefined : cutAt(readJournal(entries).runs, before);
  if (!gone) {
    const message = `The rewind event was not accepted: the session has no prompt with the uuid ${JSON.stringify(before)}.`;
    throw new FailureError({ kind: 'configuration', message });
  }
  const later = entries.slice(at);
  const then = applyEntries(EMPTY_SESSION, entries.slice(0, at));
  // An earlier rewind has posted some of it a second time.
  const again = new Map([...then.mail, ...outcomesOfEarlierCalls(later)].map((mail) => [keyOf(mail), mail]));
  return {
    entry: entryFor(before, then, later),
    gone,
    mail: [...again.values(), ...noteOf(writesIn(later, isRead))],
    playbook: lastMoveByWrite(later)?.state ?? then.playbook,
  };
}
