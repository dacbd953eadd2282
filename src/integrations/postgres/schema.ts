import { codeOf, type Database } from './database.ts';

/** JSON is kept as `text`, because `jsonb` refuses NUL and reorders keys, which would break the prompt cache. */
const version1 = (schema: string): string => `
  CREATE TABLE ${schema}.agentchart_version (version integer NOT NULL);
  INSERT INTO ${schema}.agentchart_version VALUES (1);

  CREATE TABLE ${schema}.sessions (
    key text COLLATE "C" PRIMARY KEY,
    session_id text NOT NULL,
    length integer NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT clock_timestamp()
  );
  CREATE TABLE ${schema}.records (
    key text COLLATE "C" REFERENCES ${schema}.sessions ON DELETE CASCADE,
    position integer,
    record text NOT NULL,
    PRIMARY KEY (key, position)
  );

  CREATE TABLE ${schema}.feeds (
    key text COLLATE "C" PRIMARY KEY,
    owner text NOT NULL,
    length integer NOT NULL DEFAULT 0,
    run_start integer NOT NULL DEFAULT 0,
    anchor text,
    busy_from integer
  );
  CREATE TABLE ${schema}.batches (
    key text COLLATE "C" REFERENCES ${schema}.feeds ON DELETE CASCADE,
    position integer,
    events text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (key, position)
  );

  CREATE TABLE ${schema}.commands (
    key text COLLATE "C",
    id text,
    serial bigint GENERATED ALWAYS AS IDENTITY,
    session_id text NOT NULL,
    command text,
    done_at timestamptz,
    PRIMARY KEY (key, id)
  )`;

/** A row outlives its session, so that no actor from before a deletion can store again. It holds only the id's hash. */
const version2 = (schema: string): string => `
  CREATE TABLE ${schema}.generations (key text COLLATE "C" PRIMARY KEY, generation integer NOT NULL);
  UPDATE ${schema}.agentchart_version SET version = 2`;

/**
 * `taken_at` is for a command that stays in the inbox while it acts: the journal's length when a worker took it.
 * `level_at` is the journal's length when its last worker left, having told followers all of it. The
 * columns of `sessions` follow from its records, and `listing` is null until those of an earlier version have been read.
 */
const version3 = (schema: string): string => `
  ALTER TABLE ${schema}.commands ADD COLUMN taken_at integer, ADD COLUMN session_owner text;
  ALTER TABLE ${schema}.feeds ADD COLUMN level_at integer;
  ALTER TABLE ${schema}.sessions
    ADD COLUMN listing text,
    ADD COLUMN owner_key text COLLATE "C",
    ADD COLUMN is_listed boolean NOT NULL DEFAULT false,
    ADD COLUMN is_quiet boolean NOT NULL DEFAULT false,
    ADD COLUMN checkpoint integer NOT NULL DEFAULT 0;
  CREATE INDEX ON ${schema}.sessions (updated_at, key) WHERE is_listed;
  CREATE INDEX ON ${schema}.sessions (owner_key, updated_at, key) WHERE is_listed AND owner_key IS NOT NULL;
  CREATE INDEX ON ${schema}.sessions (key) WHERE listing IS NULL;
  UPDATE ${schema}.agentchart_version SET version = 3`;

/** Each takes the schema on from the version before. Version 0 is a schema without tables. */
const STEPS = [version1, version2, version3];
const SCHEMA_VERSION = STEPS.length;

const ALREADY_THERE = ['23505', '42701', '42P06', '42P07', '42710'];

async function storedVersion(db: Database): Promise<number> {
  const found = await db.query(
    `SELECT FROM pg_catalog.pg_tables WHERE schemaname = $1 AND tablename = 'agentchart_version'`,
    [db.schemaName],
  );
  if (found.length === 0) return 0;
  const [row] = await db.query<{ version: number }>(`SELECT version FROM ${db.schema}.agentchart_version`);
  return row?.version ?? 0;
}

/** The statements make one transaction, so of several servers that start at once one wins and the others find its work. */
async function upgrade(db: Database, from: number): Promise<number> {
  // Even with IF NOT EXISTS, CREATE SCHEMA needs a right that the owner of a ready-made schema may lack.
  const found = await db.query('SELECT FROM pg_catalog.pg_namespace WHERE nspname = $1', [db.schemaName]);
  const steps = STEPS.slice(from).map((step) => step(db.schema));
  try {
    await db.query(`${found.length > 0 ? '' : `CREATE SCHEMA ${db.schema};`}${steps.join(';')}`);
    return SCHEMA_VERSION;
  } catch (error) {
    const version = ALREADY_THERE.includes(codeOf(error)) ? await storedVersion(db) : from;
    if (version === from) throw error;
    return version;
  }
}

export async function setUpSchema(db: Database): Promise<void> {
  let version = await storedVersion(db);
  while (version < SCHEMA_VERSION) version = await upgrade(db, version);
  if (version === SCHEMA_VERSION) return;
  throw new Error(
    `The schema ${db.schema} has version ${version}, and this agentchart reads version ${SCHEMA_VERSION}. Upgrade agentchart, or choose another schema.`,
  );
}
