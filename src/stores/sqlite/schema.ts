import type { Database } from './database.ts';

const SCHEMA_VERSION = 1;

export const hasSchema = (db: Database): boolean =>
  db.query(`SELECT 1 FROM sqlite_schema WHERE name = 'agentchart_version'`).length > 0;

/** Makes the tables if they are missing. Their names have a prefix, so the file may hold the host's own as well. */
export function setUpSchema(db: Database, create: () => void): void {
  if (!hasSchema(db)) {
    db.transaction(() => {
      if (hasSchema(db)) return;
      db.exec(`CREATE TABLE agentchart_version AS SELECT ${SCHEMA_VERSION} AS version`);
      create();
    });
  }
  const [row] = db.query<{ version: number }>('SELECT version FROM agentchart_version');
  if (row?.version === SCHEMA_VERSION) return;
  throw new Error(`it has version ${row?.version}, and this agentchart reads version ${SCHEMA_VERSION}`);
}
