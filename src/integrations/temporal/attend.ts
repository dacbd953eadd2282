import {
  type AgentActor,
  type AgentCommand,
  type AgentSnapshot,
  getPendingApprovals,
  getPendingRequests,
  getPhase,
  getQueue,
  getSessionId,
  SessionConflictError,
} from '../../index.ts';
import { flushSession, getSession, hasData, holdsCommand, isStopping, onlyCompacts } from '../../integration.ts';
import { Bell } from '../postgres/bell.ts';
import { keyOf } from '../postgres/database.ts';
import type { Letter, Mail } from '../postgres/inbox.ts';
import type { PostgresStore } from '../postgres/postgres-store.ts';
import { commandOf, hasActed, isTracked } from './repeats.ts';
import { endsWith, nextGroup, readTail, resumption } from './resumption.ts';

const isRunning = (snapshot: AgentSnapshot): boolean => snapshot.matches('running');

const waitsForAnswer = (snapshot: AgentSnapshot): boolean =>
  getPhase(snapshot) === 'awaitingApproval' &&
  getPendingApprovals(snapshot).length + getPendingRequests(snapshot).length > 0 &&
  !isStopping(snapshot);

const needsWorker = (snapshot: AgentSnapshot): boolean => isRunning(snapshot) && !waitsForAnswer(snapshot);

/** A compaction stores no end, so it counts only if prompts follow it. The next worker would take up cancelled work. */
const isBusy = (snapshot: AgentSnapshot): boolean =>
  onlyCompacts(snapshot) ? snapshot.matches({ running: { queue: 'flowing' } }) : isRunning(snapshot);

const hasToCompact = (snapshot: AgentSnapshot): boolean =>
  holdsCommand(snapshot, 'compact') || onlyCompacts(snapshot) || getPhase(snapshot) === 'compacting';

const mayBeRefused = (letter: Letter): boolean => isTracked(letter) || hasData(letter.command);

const isUnderWay = (snapshot: AgentSnapshot, { command: { type } }: Letter): boolean =>
  type === 'compact' ? hasToCompact(snapshot) : holdsCommand(snapshot, type);

/** A `compact` may wait for a whole run, and any command for an answer that comes behind it. */
const holdsUpOthers = (snapshot: AgentSnapshot, { command: { type } }: Letter): boolean =>
  type !== 'compact' && holdsCommand(snapshot, type) && !waitsForAnswer(snapshot);

/**
 * Gives a started actor its session's commands until it rests or waits only for the host, and closes it. After a
 * rejection the caller must stop the actor, which leaves the journal as a crash would, for the next attempt.
 */
export async function attend(actor: AgentActor, store: PostgresStore, signal: AbortSignal): Promise<void> {
  const sessionId = getSessionId(actor.getSnapshot());
  const key = keyOf(sessionId);
  const publication = await store.publish(actor);
  const bell = new Bell();
  /** Tracked letters stay in the inbox until the actor is done with them, even if others pass. */
  let inHand: Letter[] = [];
  const finished = (snapshot: AgentSnapshot): Letter[] => inHand.filter((letter) => !isUnderWay(snapshot, letter));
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

  async function markDone(group: readonly Letter[], from: number | null, isLevel?: boolean): Promise<void> {
    if (!(await store.inbox.settle(key, publication.owner, group, from, isLevel)))
      throw new SessionConflictError(sessionId);
  }

  async function settle(group: readonly Letter[]): Promise<void> {
    const snapshot = actor.getSnapshot();
    const done = [...group, ...finished(snapshot)];
    inHand = inHand.filter((letter) => !done.includes(letter));
    await flushSession(actor);
    // No worker comes back to a session at rest, and no journal has a refusal, so followers must have been told.
    if (!isBusy(snapshot) || done.some(mayBeRefused)) await publication.flush();
    await markDone(done, isBusy(snapshot) ? busyFrom : null, snapshot.status === 'done');
  }

  /** `first` goes ahead of the group, with no wait in which a run could end between the two. */
  async function deliver({ letters: group, length }: Mail, first: readonly AgentCommand[] = []): Promise<void> {
    const repeats = await Promise.all(group.map((letter) => hasActed(letter, store, sessionId)));
    const fresh = group.filter((_, at) => !repeats[at]);
    const taken = fresh.filter(isTracked);
    await store.inbox.markTaken(key, publication.owner, taken, length);
    inHand.push(...taken);
    // A `continue` leaves no trace in the journal, so it leaves the inbox before it acts. From then on `busyFrom`
    // stands for it: the next worker goes on only if no run has ended since.
    const continues = endsWith(group, 'continue');
    if (continues) await markDone(group, length);
    // From before the commands, since the run that they begin may have ended by the time that they are settled.
    if (busyFrom === null || continues) busyFrom = length;
    for (const command of [...first, ...fresh.map(commandOf)]) actor.send(command);
    if (endsWith(group, 'abort')) await until((snapshot) => !isRunning(snapshot));
    await until((snapshot) => !taken.some((letter) => holdsUpOthers(snapshot, letter)));
    // An answer that passes its check may begin a run.
    if (group.some(mayBeRefused)) await flushSession(actor);
    await settle(continues ? [] : group.filter((letter) => !taken.includes(letter)));
  }

  async function readGroup(): Promise<Mail> {
    hasMail = false;
    const mail = await store.inbox.read(key);
    if (mail.owner !== publication.owner) throw new SessionConflictError(sessionId);
    const unseen = mail.letters.filter(({ id }) => !inHand.some((taken) => taken.id === id));
    const letters = nextGroup(unseen);
    hasMail ||= letters.length < unseen.length;
    return { ...mail, letters };
  }

  async function resume(mail: Mail): Promise<void> {
    busyFrom = mail.busyFrom;
    const isAtRest = busyFrom === null && getQueue(actor.getSnapshot()).length === 0;
    const tail = isAtRest ? { from: mail.length, records: [] } : await readTail(store, sessionId, mail);
    signal.throwIfAborted();
    // First, so that a prompt that was withdrawn while the session had no worker does not start.
    for (const { command } of mail.letters) if (command.type === 'withdraw') actor.send(command);
    const session = getSession(actor.getSnapshot());
    await deliver(mail, resumption(session, mail.letters, tail, busyFrom));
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
      await until((snapshot) => signal.aborted || hasMail || !needsWorker(snapshot) || finished(snapshot).length > 0);
      if (signal.aborted || (!hasMail && !needsWorker(actor.getSnapshot()))) break;
      if (finished(actor.getSnapshot()).length > 0) await settle([]);
      const mail = await readGroup();
      if (mail.letters.length > 0 && !failure) await deliver(mail);
    }
  } finally {
    stopWatching();
  }

  const last = actor.getSnapshot();
  const handsOver = needsWorker(last);
  const notBegun = inHand.filter(({ command }) => holdsCommand(last, command.type));
  // `close` drops the others, which stay in the inbox for the next worker.
  inHand = finished(last);
  actor.send({ type: 'close' });
  await until(({ status }) => status !== 'active');
  await Promise.all([flushSession(actor), publication.done]);
  await store.inbox.markTaken(key, publication.owner, notBegun, null);
  if (!handsOver) await settle([]);
  signal.throwIfAborted();
}
