import type { Deferred } from '../../machines/agent/contract.ts';
import { isRepeatable } from '../../machines/agent/inbox.ts';
import type { AbortReason, AgentCommand } from '../../machines/contract/commands.ts';
import type { JournalEntry } from '../../machines/journal/entries.ts';
import { isRecord } from '../../machines/messages/messages.ts';
import { latestPrompt } from '../stores/checkpoints.ts';
import { FORMAT_VERSION, type JournalRecord } from '../stores/store.ts';
import type { AgentSnapshot } from './create-agent.ts';
import type { SessionResources } from './resources.ts';

/** An agent inside a host's persisted snapshot. It holds no key and no `context`. */
export interface PersistedAgent extends Unsent {
  format: number;
  sessionId: string;
  owner?: string | undefined;
  /** The journal itself, if there is no store. With one, a history to begin with that it may not have yet. */
  journal: JournalEntry[];
  /** A run was under way, so the host waits for a result. */
  wasRunning: boolean;
  isClosing: boolean;
  subAgents?: SpareJournals | undefined;
}

/** What the host had sent, and the store may not have. */
export interface Unsent {
  commands: readonly AgentCommand[];
  /** An abort that was under way, and the uuid of the prompt whose work it ends. */
  cancel?: { reason: AbortReason; prompt: string | undefined } | undefined;
}

/** The journals of one round's sub-agents, for a session that has no store. */
export interface SpareJournals {
  round: string;
  appends: [sessionId: string, position: number, record: JournalRecord][];
}

export function asCommand(entry: JournalEntry): AgentCommand[] {
  if (entry.type === 'queued') return [{ type: 'prompt', ...entry.prompt }];
  if (entry.type === 'configured') return [{ type: 'configure', uuid: entry.uuid, ...entry.config }];
  if (entry.type === 'moved' && entry.command) return [entry.command];
  if (entry.type === 'rewound') return [{ type: 'rewind', uuid: entry.uuid, before: entry.before }];
  return entry.type === 'posted' && 'note' in entry.mail && !entry.mail.byRewind
    ? [{ type: 'note', uuid: entry.mail.uuid, content: entry.mail.note }]
    : [];
}

/** The commands that these entries record, each with its `uuid`. */
export const commandsIn = (entries: readonly JournalEntry[]): AgentCommand[] => entries.flatMap(asCommand);

export function persist(snapshot: AgentSnapshot, resources: SessionResources): PersistedAgent {
  const { sessionId, session, inbox, settings } = snapshot.context;
  if (resources.facts.context !== undefined && !resources.config.options.context) {
    throw new Error(
      'This agent cannot be persisted, since its context is not. Give createAgent the option `context`, a function that makes it again.',
    );
  }
  const { entries: unstored, unsent, prompt, subAgents } = resources.journal.unstored();
  const reason = snapshot.matches({ running: { queue: 'flowing' } }) ? 'interrupt' : 'user-cancel';
  const awaitsResult = (command: Deferred): boolean =>
    command.type === 'prompt' || (command.type === 'restore' && command.wasRunning);
  const persisted: PersistedAgent = {
    format: FORMAT_VERSION,
    sessionId,
    owner: resources.journal.owner,
    journal: settings.hasStore ? unstored.filter(({ type }) => type === 'seeded') : [{ type: 'checkpoint', session }],
    wasRunning: snapshot.matches('running') || snapshot.matches('recalling') || inbox.some(awaitsResult),
    commands: [...commandsIn(unstored), ...unsent.commands, ...inbox.filter(isRepeatable)],
    cancel: snapshot.matches({ running: { stop: 'cancelled' } }) ? { reason, prompt } : unsent.cancel,
    isClosing:
      snapshot.matches('closing') ||
      snapshot.matches({ running: { queue: 'closing' } }) ||
      inbox.some(({ type }) => type === 'close'),
    subAgents: session.round && subAgents,
  };
  return JSON.parse(JSON.stringify(persisted));
}

export function readPersisted(value: unknown): PersistedAgent {
  const isOurs = (data: unknown): data is PersistedAgent =>
    isRecord(data) &&
    typeof data.sessionId === 'string' &&
    Array.isArray(data.commands) &&
    Number(data.format) <= FORMAT_VERSION;
  if (isOurs(value)) return value;
  throw new Error(
    'This is no snapshot that this version of agentchart can restore. Start the agent with its store and input.sessionId.',
  );
}

/** Open work goes on first, and then what the journal lacks of `commands`. They were stored in order, if at all. */
export function toResend({ commands, cancel }: Unsent, entries: readonly JournalEntry[]): Deferred[] {
  if (commands.length === 0 && !cancel) return [];
  const stored = new Set(commandsIn(entries).flatMap((command) => uuidOf(command) ?? []));
  const lacking = commands.slice(commands.findLastIndex((command) => stored.has(uuidOf(command) ?? '')) + 1);
  const before = lacking.findIndex((command) => uuidOf(command) === cancel?.prompt) + 1;
  // The journal may have gone on to later work, which the abort was not meant for.
  const stillHolds = before > 0 || entries.length === 0 || latestPrompt(entries) === cancel?.prompt;
  const abort = cancel && stillHolds ? [{ type: 'abort' as const, reason: cancel.reason }] : [];
  return [{ type: 'restore', wasRunning: false }, ...lacking.toSpliced(before, 0, ...abort)];
}

const uuidOf = (command: AgentCommand): string | undefined => ('uuid' in command ? command.uuid : undefined);
