import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { escapeIdentifier, type Pool, type QueryResultRow } from 'pg';
import { isRecord } from '../../integration.ts';

/** A fixed-size name for any string. JSON escapes NUL and lone surrogates, which Postgres would refuse or merge. */
export const keyOf = (name: string): string => createHash('sha256').update(JSON.stringify(name)).digest('hex');

const nameOf = (sql: string): string => `agentchart_${keyOf(sql).slice(0, 32)}`;

export const codeOf = (error: unknown): string => (isRecord(error) && typeof error.code === 'string' ? error.code : '');

/** A lost connection, a server that is stopping, starting, full or not yet promoted, or a transaction that lost a race. */
const PASSING_STATES = /^(08...|57P0[123]|53300|25006|40001|40P01)$/;
const PASSING_SOCKET_ERRORS = /^E(CONN(REFUSED|RESET|ABORTED)|PIPE|TIMEDOUT|NOENT|(HOST|NET)UNREACH|AI_AGAIN)$/;
/** `pg` gives its own errors no code. */
const PASSING_MESSAGES = /^(Connection terminated|Query read timeout|timeout exceeded when trying|timeout expired)/;

const mayPass = (error: unknown): boolean =>
  PASSING_STATES.test(codeOf(error)) ||
  PASSING_SOCKET_ERRORS.test(codeOf(error)) ||
  (error instanceof Error && PASSING_MESSAGES.test(error.message));

/** One schema on the host's pool. */
export class Database {
  readonly pool: Pool;
  readonly schemaName: string;
  /** The schema's name, quoted for SQL. */
  readonly schema: string;
  readonly channel: string;
  readonly #retryForMs: number;
  /** The name of each prepared statement, by its text. Planning one costs more than running it. */
  readonly #names: Map<string, string> | undefined;

  constructor(pool: Pool, schemaName: string, { retryForMs, prepare }: { retryForMs: number; prepare: boolean }) {
    this.pool = pool;
    this.schemaName = schemaName;
    this.schema = escapeIdentifier(schemaName);
    this.channel = `agentchart_${keyOf(schemaName).slice(0, 16)}`;
    this.#retryForMs = retryForMs;
    this.#names = prepare ? new Map() : undefined;
  }

  /** Rides out a restart. A statement may have been committed before it failed, so each must be safe to repeat. */
  async query<TRow extends QueryResultRow>(sql: string, values: unknown[] = []): Promise<TRow[]> {
    // Without values, the text may be several statements, which cannot be prepared.
    const name = values.length > 0 ? this.#names?.getOrInsertComputed(sql, nameOf) : undefined;
    const deadline = performance.now() + this.#retryForMs;
    for (let waitMs = 50; ; waitMs = Math.min(waitMs * 2, 1_000)) {
      try {
        return (await this.pool.query<TRow>({ text: sql, values, ...(name && { name }) })).rows;
      } catch (error) {
        if (!mayPass(error) || performance.now() >= deadline) throw error;
        await sleep(waitMs * (0.5 + Math.random() / 2));
      }
    }
  }
}
