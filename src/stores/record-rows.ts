import { describeError } from '../../machines/contract/failure.ts';
import { checkRecord } from './check-record.ts';
import type { JournalRecord } from './store.ts';

export class DamagedRecordError extends Error {
  override readonly name = 'DamagedRecordError';
}

function parseRecord(json: string): JournalRecord {
  const record: unknown = JSON.parse(json);
  checkRecord(record);
  return record;
}

/** Throws for a record that would not load again, since one such record would make the whole journal unreadable. */
export function recordToJson({ id, time, entries }: JournalRecord): string {
  const json = JSON.stringify({ id, time, entries });
  parseRecord(json);
  return json;
}

/** Reads the rows that a table has from the position `from`, in order. Throws an error that names a damaged or missing one. */
export function recordsFromRows(
  rows: readonly { position: number; record: string }[],
  { sessionId, from, table }: { sessionId: string; from: number; table: string },
): JournalRecord[] {
  return rows.map(({ position, record }, index) => {
    try {
      if (position !== from + index) throw new Error('it is missing');
      return parseRecord(record);
    } catch (cause) {
      const where = `Record ${from + index} of session ${JSON.stringify(sessionId)} in ${table}`;
      throw new DamagedRecordError(`${where} is damaged: ${describeError(cause)}`, { cause });
    }
  });
}
