export { type SessionActivityOptions, sessionActivities } from './activities.ts';
export type { SessionCommand } from './check-command.ts';
export { type SessionClient, type SessionClientOptions, sessionClient } from './client.ts';
export type { SessionActivities } from './contract.ts';
