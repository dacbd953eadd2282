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
import { Repeats } from './repeats.ts';
import { endsWith, nextGroup, resumption } from './resumption.ts';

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

const mayBeRefused = ({ command }: Letter): boolean => command.type === 'configure' || hasData(command);

const isCompact = ({ command }: Letter): boolean => command.type === 'compact';

/**
 * Gives a started actor its session's commands until it rests or waits only for the host, and closes it. After a
 * rejection the caller must stop the actor, which leaves the journal as a crash would, for the next attempt.
 */
export async function attend(actor: AgentActor, store: PostgresStore, signal: AbortSignal): Promise<void> {
  const sessionId = getSessionId(actor.getSnapshot());
  const key = keyOf(sessionId);
  const publication = await store.publish(actor);
  const bell = new Bell();
  const repeats = new Repeats(store, sessionId);
  /** A `compact` may have to wait for an answer that comes behind it, so it stays in the inbox while others pass. */
  const compacts: Letter[] = [];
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

  async function markDone(group: readonly Letter[], from: number | null): Promise<void> {
    if (!(await store.inbox.settle(key, publication.owner, group, from))) throw new SessionConflictError(sessionId);
  }

  async function settle(group: readonly Letter[]): Promise<void> {
    const snapshot = actor.getSnapshot();
    const done = hasToCompact(snapshot) ? group : [...group, ...compacts.splice(0)];
    await flushSession(actor);
    // No worker comes back to a session at rest, and no journal has a refusal, so followers must have been told.
    if (!isBusy(snapshot) || group.some(mayBeRefused)) await publication.flush();
    await markDone(done, isBusy(snapshot) ? busyFrom : null);
  }

  /** `first` goes ahead of the group, with no wait in which a run could end between the two. */
  async function deliver({ letters: group, length }: Mail, first: readonly AgentCommand[] = []): Promise<void> {
    const fresh = await repeats.without(group, getSession(actor.getSnapshot()));
    const taken = fresh.filter(isCompact);
    await store.inbox.markTaken(key, publication.owner, taken, length);
    compacts.push(...taken);
    // A `continue` leaves no trace in the journal, so it leaves the inbox before it acts. From then on `busyFrom`
    // stands for it: the next worker goes on only if no run has ended since.
    const continues = endsWith(group, 'continue');
    if (continues) await markDone(group, length);
    // From before the commands, since the run that they begin may have ended by the time that they are settled.
    if (busyFrom === null || continues) busyFrom = length;
    for (const command of [...first, ...fresh.map(({ command }) => command)]) actor.send(command);
    if (endsWith(group, 'abort')) await until((snapshot) => !isRunning(snapshot));
    await until((snapshot) => !holdsCommand(snapshot, 'configure'));
    // An answer that passes its check may begin a run.
    if (group.some(mayBeRefused)) await flushSession(actor);
    await settle(continues ? [] : group.filter((letter) => !taken.includes(letter)));
  }

  async function readGroup(): Promise<Mail> {
    hasMail = false;
    const mail = await store.inbox.read(key);
    if (mail.owner !== publication.owner) throw new SessionConflictError(sessionId);
    const unseen = mail.letters.filter(({ id }) => !compacts.some((taken) => taken.id === id));
    const letters = nextGroup(unseen);
    hasMail ||= letters.length < unseen.length;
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
    await deliver(mail, resumption(session, mail.letters, records, busyFrom));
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
  const hasNotBegun = holdsCommand(actor.getSnapshot(), 'compact');
  const left = hasToCompact(actor.getSnapshot()) ? compacts.splice(0) : [];
  actor.send({ type: 'close' });
  await until(({ status }) => status !== 'active');
  await Promise.all([flushSession(actor), publication.done]);
  if (hasNotBegun) await store.inbox.markTaken(key, publication.owner, left, null);
  if (!handsOver) await settle([]);
  signal.throwIfAborted();
}
