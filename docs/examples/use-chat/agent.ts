import { type Client, createAgent, defineTool, type SessionStore } from 'agentchart';
import { z } from 'zod';

/** Your own systems. */
export interface Shop {
  findOrder(order: string): Promise<string>;
  changeAddress(order: string, address: string): Promise<string>;
  refund(order: string, amount: number, signal: AbortSignal): Promise<string>;
}

const order = z.string();

const toolsOf = (shop: Shop) => [
  defineTool({
    name: 'find_order',
    description: "Look up one of the customer's orders",
    inputSchema: z.object({ order }),
    effect: 'read',
    run: ({ order }) => shop.findOrder(order),
  }),
  defineTool({
    name: 'change_address',
    description: 'Send an order to another address',
    inputSchema: z.object({ order, address: z.string() }),
    run: ({ order, address }) => shop.changeAddress(order, address),
  }),
  defineTool({
    name: 'refund',
    description: 'Pay back an amount in euros',
    inputSchema: z.object({ order, amount: z.number().positive() }),
    run: ({ order, amount }, { signal }) => shop.refund(order, amount, signal),
  }),
  // The page answers this one, with a button for each option.
  defineTool({
    name: 'ask_customer',
    description: 'Let the customer choose one of a few options',
    inputSchema: z.object({ question: z.string(), options: z.array(z.string()).min(2) }),
    outputSchema: z.string(),
    run: 'host',
  }),
];

export const shopAgent = ({ client, store, shop }: { client: Client; store: SessionStore; shop: Shop }) =>
  createAgent({
    model: 'claude-sonnet-5-6',
    system: 'You help the customers of a tea shop. Write briefly, in plain text.',
    client,
    store,
    tools: toolsOf(shop),
    canUseTool(call) {
      if (call.name === 'change_address') return { decision: 'ask', message: 'Send the order to this address?' };
      if (call.name !== 'refund' || call.input.amount <= 20) return 'allow';
      return { decision: 'ask', assignee: 'manager', message: 'Over the limit of €20. Check for earlier refunds.' };
    },
  });
