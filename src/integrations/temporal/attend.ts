import {
  type AgentActor,
  type AgentSnapshot,
  getPendingApprovals,
  getPhase,
  getQueue,
  getSessionId,
  SessionConflictError,
} from '../../index.ts';
import { flushSession, getSession, isStopping } from '../../integration.ts';
import { Bell } from '../postgres/bell.ts';
import { keyOf } from '../postgres/database.ts';
import type { Letter, Mail } from '../postgres/inbox.ts';
import type { PostgresStore } from '../postgres/postgres-store.ts';
import { endsWith, nextGroup, resumption } from './resumption.ts';

const isRunning = (snapshot: AgentSnapshot): boolean => snapshot.matches('running');

const waitsForAnswer = (snapshot: AgentSnapshot): boolean =>
  getPhase(snapshot) === 'awaitingApproval' && getPendingApprovals(snapshot).length > 0 && !isStopping(snapshot);

const needsWorker = (snapshot: AgentSnapshot): boolean => isRunning(snapshot) && !waitsForAnswer(snapshot);

/**
 * Gives a started actor its session's commands until it rests or waits for an approval, and closes it. After a
 * rejection the caller must stop the actor, which leaves the journal as a crash would, for the next attempt.
 */
export async function attend(actor: AgentActor, store: PostgresStore, signal: AbortSignal): Promise<void> {
  const sessionId = getSessionId(actor.getSnapshot());
  const key = keyOf(sessionId);
  const publication = await store.publish(actor);
  const bell = new Bell();
  let hasMail = false;
  let busyFrom: number | null = null;
  let failure: { error: unknown } | undefined;
  const fail = (error: unknown): void => {
    failure ??= { error };
    bell.ring();
  };

  async function until(isMet: (snapshot: AgentSnapshot) => boolean): Promise<void> {
    while (!failure && !isMet(actor.getSnapshot())) await bell.wait();
    if (failure) throw failure.error;
  }

  async function settle(group: readonly Letter[]): Promise<void> {
    const isBusy = isRunning(actor.getSnapshot());
    await flushSession(actor);
    // No worker comes back to a session at rest, so its followers must have been told all.
    if (!isBusy) await publication.flush();
    const isOwner = await store.inbox.settle(key, publication.owner, group, isBusy ? busyFrom : null);
    if (!isOwner) throw new SessionConflictError(sessionId);
  }

  async function deliver({ letters: group, length }: Mail): Promise<void> {
    // From before the commands, since the run that they begin may have ended by the time that they are settled.
    if (busyFrom === null || endsWith(group, 'continue')) busyFrom = length;
    for (const { command } of group) actor.send(command);
    if (endsWith(group, 'abort')) await until((snapshot) => !isRunning(snapshot));
    await settle(group);
  }

  async function readGroup(): Promise<Mail> {
    hasMail = false;
    const mail = await store.inbox.read(key);
    const letters = nextGroup(mail.letters);
    hasMail ||= letters.length < mail.letters.length;
    return { ...mail, letters };
  }

  async function resume(mail: Mail): Promise<void> {
    busyFrom = mail.busyFrom;
    const isAtRest = busyFrom === null && getQueue(actor.getSnapshot()).length === 0;
    const records = isAtRest ? [] : await store.load(sessionId);
    signal.throwIfAborted();
    // First, so that a prompt that was withdrawn while the session had no worker does not start.
    for (const { command } of mail.letters) if (command.type === 'withdraw') actor.send(command);
    const session = getSession(actor.getSnapshot());
    for (const command of resumption(session, mail.letters, records, busyFrom)) actor.send(command);
    await deliver(mail);
  }

  publication.done.catch(fail);
  actor.subscribe({ next: bell.ring, error: fail, complete: bell.ring });
  actor.on('result', ({ error }) => error?.kind === 'store' && fail(new Error(error.message)));
  signal.addEventListener('abort', bell.ring);
  const stopWatching = store.inbox.watch(key, () => {
    hasMail = true;
    bell.ring();
  });
  try {
    await resume(await readGroup());
    for (;;) {
      await until((snapshot) => signal.aborted || hasMail || !needsWorker(snapshot));
      if (signal.aborted || (!hasMail && !needsWorker(actor.getSnapshot()))) break;
      const mail = await readGroup();
      if (mail.letters.length > 0 && !failure) await deliver(mail);
    }
  } finally {
    stopWatching();
  }

  const handsOver = needsWorker(actor.getSnapshot());
  actor.send({ type: 'close' });
  await until(({ status }) => status !== 'active');
  await Promise.all([flushSession(actor), publication.done]);
  if (!handsOver) await settle([]);
  signal.throwIfAborted();
}
