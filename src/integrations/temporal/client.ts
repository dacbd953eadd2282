import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { ConfigurationError } from '../../index.ts';
import { checkOwner } from '../../integration.ts';
import { keyOf } from '../postgres/database.ts';
import type { Watch } from '../postgres/follow.ts';
import type { Address } from '../postgres/inbox.ts';
import type { PostgresStore } from '../postgres/postgres-store.ts';
import type { SessionRunner } from '../ui/index.ts';
import { problemWithCommand, type SessionCommand } from './check-command.ts';
import { type SessionWorkflowInput, WAKE_SIGNAL, WORKFLOW_TYPE } from './contract.ts';

export interface SessionClientOptions {
  client: Pick<Client, 'workflow'>;
  store: PostgresStore;
  taskQueue: string;
  /** How long a silent worker keeps a session. Default: 10,000. */
  heartbeatTimeoutMs?: number | undefined;
}

export interface SessionClient {
  /**
   * Resolves once the command is durable and a worker is sure to take it. After a rejection it may still be taken.
   * `owner` is stored with a new session, and a session of another owner refuses the command.
   */
  send(sessionId: string, command: SessionCommand, options?: { owner?: string | undefined }): Promise<void>;
  /** The name of the session's workflow, for Temporal's own tools. */
  workflowId(sessionId: string): string;
  /** For `createChatHandlers`, in place of an agent. */
  readonly runner: SessionRunner;
}

/** How long a runner waits for a worker, beyond the time that it takes to find one dead. */
const WORKER_WAIT_MS = 30_000;

/** A worker may deliver a prompt twice, and it counts once only if it has an id. */
function repeatable(command: SessionCommand): SessionCommand {
  if (command.type !== 'prompt') return command;
  const { uuid = crypto.randomUUID(), id = uuid } = command;
  return { ...command, uuid, id };
}

/** Sends commands to sessions, whichever worker has them. */
export function sessionClient(options: SessionClientOptions): SessionClient {
  const { client, store, taskQueue, heartbeatTimeoutMs = 10_000 } = options;
  if (typeof taskQueue !== 'string' || taskQueue === '') throw new ConfigurationError('taskQueue must be a name');
  if (!Number.isInteger(heartbeatTimeoutMs) || heartbeatTimeoutMs < 1_000) {
    throw new ConfigurationError('heartbeatTimeoutMs must be a whole number of 1,000 or more');
  }
  const workflowId = (sessionId: string): string => `${taskQueue}/${keyOf(sessionId)}`;

  async function post({ sessionId, owner }: Address, commands: readonly SessionCommand[]): Promise<string[]> {
    if (typeof sessionId !== 'string') throw new TypeError('sessionId must be a string.');
    if (owner !== undefined) checkOwner(owner, 'owner');
    const problem = commands.map(problemWithCommand).find(Boolean);
    if (problem) throw new TypeError(`The command was not sent: ${problem}.`);
    // In this order, the activity that a signal leads to finds the commands.
    const ids = await store.inbox.post({ sessionId, owner }, commands.map(repeatable));
    await client.workflow.signalWithStart(WORKFLOW_TYPE, {
      workflowId: workflowId(sessionId),
      taskQueue,
      args: [{ key: keyOf(sessionId), heartbeatTimeoutMs } satisfies SessionWorkflowInput],
      signal: WAKE_SIGNAL,
    });
    return ids;
  }

  const watches = new Map<string, Set<Watch>>();
  const runner: SessionRunner = {
    store,
    async watch(sessionId, observer) {
      const watch = await store.watch(sessionId, observer);
      const ofSession = watches.getOrInsert(sessionId, new Set()).add(watch);
      return {
        unsubscribe() {
          watch.unsubscribe();
          if (ofSession.delete(watch) && ofSession.size === 0) watches.delete(sessionId);
        },
      };
    },
    // Work has no workflow if that was cancelled, or if its sender died before it could signal.
    async isRunning(sessionId) {
      if (!(await store.inbox.sessionWithWork(keyOf(sessionId)))) return false;
      try {
        return (await client.workflow.getHandle(workflowId(sessionId)).describe()).status.name === 'RUNNING';
      } catch (error) {
        if (error instanceof WorkflowNotFoundError) return false;
        throw error;
      }
    },
    async send(session, commands) {
      const ids = await post(session, commands);
      const waitMs = heartbeatTimeoutMs + WORKER_WAIT_MS;
      if (!(await store.inbox.wereTaken(keyOf(session.sessionId), ids, AbortSignal.timeout(waitMs)))) {
        throw new Error(
          `No worker took the command within ${waitMs} ms, and it still waits. Check that workers poll the task queue "${taskQueue}".`,
        );
      }
      // A refusal is only an event, which the sender must have had by now.
      await Promise.all(Array.from(watches.get(session.sessionId) ?? [], (watch) => watch.catchUp()));
    },
  };

  return {
    workflowId,
    runner,
    async send(sessionId, command, { owner } = {}) {
      await post({ sessionId, owner }, [command]);
    },
  };
}
