export type { Following, FollowOptions, Watch } from './follow.ts';
export { type PostgresOptions, type PostgresStore, postgresStore } from './postgres-store.ts';
export type { Publication } from './publisher.ts';
