import { postgresStore } from 'agentchart/postgres';
import pg from 'pg';

export const taskQueue = 'agents';
export const address = process.env.TEMPORAL_ADDRESS ?? '127.0.0.1:7233';
export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, connectionTimeoutMillis: 5_000 });
export const store = await postgresStore(pool);
