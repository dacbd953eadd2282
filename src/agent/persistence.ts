import type { Deferred } from '../../machines/agent/contract.ts';
import type { AgentCommand } from '../../machines/contract/commands.ts';
import type { JournalEntry } from '../../machines/journal/entries.ts';
import { isRecord } from '../../machines/messages/messages.ts';
import { FORMAT_VERSION, type JournalRecord } from '../stores/store.ts';
import type { AgentSnapshot } from './create-agent.ts';
import type { SessionResources } from './resources.ts';

/** An agent inside a host's persisted snapshot. It holds no key and no `context`. */
export interface PersistedAgent {
  format: number;
  sessionId: string;
  /** The journal itself, if there is no store. With one, a history to begin with that it may not have yet. */
  journal: JournalEntry[];
  /** A run was under way, so the host waits for a result. */
  wasRunning: boolean;
  /** What the host had sent, and the store may not have. */
  commands: AgentCommand[];
  subAgents?: SpareJournals | undefined;
}

/** The journals of one round's sub-agents, for a session that has no store. */
export interface SpareJournals {
  round: string;
  appends: [sessionId: string, position: number, record: JournalRecord][];
}

function asCommand(entry: JournalEntry): AgentCommand[] {
  if (entry.type === 'queued') return [{ type: 'prompt', ...entry.prompt }];
  if (entry.type === 'configured') return [{ type: 'configure', ...entry.config }];
  return entry.type === 'posted' && 'note' in entry.mail
    ? [{ type: 'note', uuid: entry.mail.uuid, content: entry.mail.note }]
    : [];
}

/** Any other could mean something else by the time that it is sent again. A request that it answered is announced again. */
const isRepeatable = (command: Deferred): command is AgentCommand =>
  command.type === 'prompt' || command.type === 'note' || command.type === 'configure';

export function persist(snapshot: AgentSnapshot, resources: SessionResources): PersistedAgent {
  const { sessionId, session, inbox, settings } = snapshot.context;
  if (resources.facts.context !== undefined && !resources.config.options.context) {
    throw new Error(
      'This agent cannot be persisted, since its context is not. Give createAgent the option `context`, a function that makes it again.',
    );
  }
  const { entries: unstored, commands: unsent, subAgents } = resources.journal.unstored();
  const awaitsResult = (command: Deferred): boolean =>
    command.type === 'prompt' || (command.type === 'restore' && command.wasRunning);
  const persisted: PersistedAgent = {
    format: FORMAT_VERSION,
    sessionId,
    journal: settings.hasStore ? unstored.filter(({ type }) => type === 'seeded') : [{ type: 'checkpoint', session }],
    wasRunning: snapshot.matches('running') || snapshot.matches('recalling') || inbox.some(awaitsResult),
    commands: [...unstored.flatMap(asCommand), ...unsent, ...inbox.filter(isRepeatable)],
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
export function toResend(commands: readonly AgentCommand[], entries: readonly JournalEntry[]): Deferred[] {
  if (commands.length === 0) return [];
  const stored = new Set(entries.flatMap(asCommand).map((command) => 'uuid' in command && command.uuid));
  const from = commands.findLastIndex((command) => 'uuid' in command && stored.has(command.uuid)) + 1;
  return [{ type: 'restore', wasRunning: false }, ...commands.slice(from)];
}
