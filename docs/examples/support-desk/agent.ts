import { type Client, createAgent, type SessionStore } from 'agentchart';
import { desk } from './playbook.ts';
import { deskTools, type Refund } from './tools.ts';

export interface DeskOptions {
  pay: (refund: Refund) => unknown;
  client?: Client;
  store?: SessionStore;
}

/** The same agent serves `query`, the chat handlers and a Temporal worker. */
export const supportDesk = ({ pay, client, store }: DeskOptions) =>
  createAgent({
    model: 'claude-sonnet-5-6',
    system: 'You work at the support desk of a shop.',
    tools: deskTools(pay),
    playbook: desk,
    canUseTool: ({ name }) =>
      name === 'refund' ? { decision: 'ask', assignee: 'manager', message: 'Refunds need a manager.' } : 'allow',
    client,
    store,
  });
