import type { TestProject } from 'vitest/node';
import { type Servers, startServers } from './servers.ts';

declare module 'vitest' {
  interface ProvidedContext {
    servers: Servers;
  }
}

export default async function setup(project: TestProject) {
  const { servers, stop } = await startServers();
  project.provide('servers', servers);
  return stop;
}
