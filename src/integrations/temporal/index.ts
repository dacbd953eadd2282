export { type SessionActivityOptions, sessionActivities } from './activities.ts';
export { type SessionClient, type SessionClientOptions, type SessionCommand, sessionClient } from './client.ts';
export type { SessionActivities } from './contract.ts';
