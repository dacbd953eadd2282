import type { Client } from '@temporalio/client';
import { type AgentCommand, ConfigurationError } from '../../index.ts';
import { problemWith } from '../../integration.ts';
import { keyOf } from '../postgres/database.ts';
import type { PostgresStore } from '../postgres/postgres-store.ts';
import { type SessionWorkflowInput, WAKE_SIGNAL, WORKFLOW_TYPE } from './contract.ts';

export type SessionCommand =
  | Extract<
      AgentCommand,
      { type: 'prompt' | 'approve' | 'deny' | 'respond' | 'note' | 'withdraw' | 'continue' | 'compact' }
    >
  | (Omit<Extract<AgentCommand, { type: 'configure' }>, 'tools'> & { tools?: readonly string[] })
  | { type: 'abort'; reason?: 'user-cancel' };

export interface SessionClientOptions {
  client: Pick<Client, 'workflow'>;
  store: PostgresStore;
  taskQueue: string;
  /** How long a silent worker keeps a session. Default: 10,000. */
  heartbeatTimeoutMs?: number | undefined;
}

export interface SessionClient {
  /** Resolves once the command is durable and a worker is sure to take it. After a rejection it may still be taken. */
  send(sessionId: string, command: SessionCommand): Promise<void>;
  /** The name of the session's workflow, for Temporal's own tools. */
  workflowId(sessionId: string): string;
}

const TYPES = ['prompt', 'approve', 'deny', 'respond', 'note', 'configure', 'compact', 'abort', 'withdraw', 'continue'];

/** Settings reach the worker as JSON, through a table. */
function problemWithStoring(command: Extract<SessionCommand, { type: 'configure' }>): string | undefined {
  if (command.tools?.some((tool) => typeof tool !== 'string')) {
    return '"tools" must hold only names. Give the tools themselves to the worker\'s agent';
  }
  let problem: string | undefined;
  JSON.stringify(command, function (this: Record<string, unknown>, key, value: unknown) {
    if (key === 'authorization_token')
      problem ??= "a token belongs in the params of the worker's agent, which are not stored";
    if (!survivesJson(this[key])) problem ??= `"${key}" is not JSON`;
    return value;
  });
  return problem;
}

function survivesJson(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value === 'function' || typeof value === 'symbol') return false;
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return true;
  return [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

function problemWithCommand(command: SessionCommand): string | undefined {
  if (!TYPES.includes(command?.type)) return `"type" must be one of ${TYPES.join(', ')}`;
  if (command.type === 'abort' && (command.reason ?? 'user-cancel') !== 'user-cancel') {
    return 'an abort\'s "reason" must be user-cancel. To interrupt, send a prompt with that delivery';
  }
  if (
    (command.type === 'approve' || command.type === 'deny' || command.type === 'respond') &&
    typeof command.toolUseId !== 'string'
  ) {
    return '"toolUseId" must be a string';
  }
  const hasUuid = command.type === 'withdraw' || (command.type === 'note' && command.uuid !== undefined);
  if (hasUuid && typeof command.uuid !== 'string') return '"uuid" must be a string';
  if (command.type === 'respond' && ['function', 'symbol'].includes(typeof command.output))
    return '"output" is not JSON';
  return problemWith(command) ?? (command.type === 'configure' ? problemWithStoring(command) : undefined);
}

/** A worker may deliver a command twice. A prompt counts once only if it has an id, and a note if it has a uuid. */
function repeatable(command: SessionCommand): SessionCommand {
  if (command.type === 'note') return { ...command, uuid: command.uuid ?? crypto.randomUUID() };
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
  return {
    workflowId,
    async send(sessionId, command) {
      if (typeof sessionId !== 'string') throw new TypeError('sessionId must be a string.');
      const problem = problemWithCommand(command);
      if (problem) throw new TypeError(`The command was not sent: ${problem}.`);
      // In this order, the activity that a signal leads to finds the command.
      await store.inbox.post(sessionId, repeatable(command));
      await client.workflow.signalWithStart(WORKFLOW_TYPE, {
        workflowId: workflowId(sessionId),
        taskQueue,
        args: [{ key: keyOf(sessionId), heartbeatTimeoutMs } satisfies SessionWorkflowInput],
        signal: WAKE_SIGNAL,
      });
    },
  };
}
