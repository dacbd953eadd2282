import type { AgentActor, AgentSnapshot } from '../../host/create-agent.ts';
import { getPendingApprovals, getPhase, getSessionId } from '../../host/readers.ts';
import { runtimeOf } from '../../host/runtime.ts';
import { SessionConflictError } from '../../session/store.ts';
import { Bell } from '../postgres/bell.ts';
import { keyOf } from '../postgres/database.ts';
import type { Letter } from '../postgres/inbox.ts';
import type { PostgresStore } from '../postgres/postgres-store.ts';
import { aborts, nextGroup, resumption } from './resumption.ts';

const isRunning = (snapshot: AgentSnapshot): boolean => snapshot.matches('running');

const needsWorker = (snapshot: AgentSnapshot): boolean =>
  isRunning(snapshot) &&
  (getPhase(snapshot) !== 'awaitingApproval' ||
    getPendingApprovals(snapshot).length === 0 ||
    snapshot.context.run.stop !== undefined);

/**
 * Gives a started actor its session's commands until it rests or waits for an approval, and closes it. After a
 * rejection the caller must stop the actor, which leaves the journal as a crash would, for the next attempt.
 */
export async function attend(actor: AgentActor, store: PostgresStore, signal: AbortSignal): Promise<void> {
  const sessionId = getSessionId(actor.getSnapshot());
  const key = keyOf(sessionId);
  const runtime = runtimeOf(actor.getSnapshot().context.port);
  const publication = await store.publish(actor);
  const bell = new Bell();
  let hasMail = false;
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
    await runtime.flush();
    // No worker comes back to a session at rest, so its followers must have been told all.
    if (!isBusy) await publication.flush();
    if (!(await store.inbox.settle(key, publication.owner, group, isBusy))) throw new SessionConflictError(sessionId);
  }

  async function deliver(group: readonly Letter[]): Promise<void> {
    for (const { command } of group) actor.send(command);
    if (aborts(group)) await until((snapshot) => !isRunning(snapshot));
    await settle(group);
  }

  async function readGroup(): Promise<{ group: Letter[]; busyFrom: number | null }> {
    hasMail = false;
    const { letters, busyFrom } = await store.inbox.read(key);
    const group = nextGroup(letters);
    hasMail ||= group.length < letters.length;
    return { group, busyFrom };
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
    const first = await readGroup();
    const sinceBusy = first.busyFrom === null ? undefined : await store.load(sessionId, first.busyFrom);
    signal.throwIfAborted();
    const entries = sinceBusy?.flatMap((record) => record.entries);
    for (const command of resumption(actor.getSnapshot().context.session, first.group, entries)) actor.send(command);
    await deliver(first.group);
    for (;;) {
      await until((snapshot) => signal.aborted || hasMail || !needsWorker(snapshot));
      if (signal.aborted || (!hasMail && !needsWorker(actor.getSnapshot()))) break;
      const { group } = await readGroup();
      if (group.length > 0 && !failure) await deliver(group);
    }
  } finally {
    stopWatching();
  }

  const handsOver = needsWorker(actor.getSnapshot());
  actor.send({ type: 'close' });
  await until(({ status }) => status !== 'active');
  await Promise.all([runtime.flush(), publication.done]);
  if (!handsOver) await settle([]);
  signal.throwIfAborted();
}
