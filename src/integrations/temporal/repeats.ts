import type { AgentCommand, SessionStore } from '../../index.ts';
import { commandsIn } from '../../integration.ts';
import type { Letter } from '../postgres/inbox.ts';

/** The actor ignores a repeat of these, or they are grouped and settled so that a repeat means the same. */
const SAFE_TO_REPEAT: AgentCommand['type'][] = [
  'prompt',
  'approve',
  'deny',
  'respond',
  'withdraw',
  'abort',
  'continue',
];

/** Any other command would act twice. Its letter says where in the journal to look for it, under its uuid. */
export const isTracked = ({ command }: Letter): boolean => !SAFE_TO_REPEAT.includes(command.type);

export const commandOf = (letter: Letter): AgentCommand & { uuid?: string | undefined } =>
  isTracked(letter) ? { uuid: letter.id, ...letter.command } : letter.command;

/** Whether a worker died after the letter had had its effect, and before it could say so. */
export async function hasActed(letter: Letter, store: SessionStore, sessionId: string): Promise<boolean> {
  if (letter.takenAt === null) return false;
  const entries = (await store.load(sessionId, letter.takenAt)).flatMap((record) => record.entries);
  const { type, uuid } = commandOf(letter);
  // A compaction stores only its outcome.
  if (type === 'compact') return entries.some((entry) => entry.type === 'edited' && entry.edit.tokens !== undefined);
  return commandsIn(entries).some((stored) => stored.type === type && 'uuid' in stored && stored.uuid === uuid);
}
