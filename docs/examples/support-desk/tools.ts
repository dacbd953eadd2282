import { defineTool } from 'agentchart';
import { z } from 'zod';

const CUSTOMERS = new Map([['ada@example.com', 'customer-1']]);
const ORDERS = new Map([['A-42', { id: 'A-42', customer: 'customer-1', total: 80 }]]);

export interface Refund {
  orderId: string;
  amount: number;
}

/** The shop's own systems. `pay` is the one side effect. */
export function deskTools(pay: (refund: Refund) => unknown) {
  const verify = defineTool({
    name: 'verify',
    description: 'Check that an email address belongs to a customer',
    inputSchema: z.object({ email: z.email() }),
    effect: 'read',
    run: ({ email }) => ({ customer: CUSTOMERS.get(email) ?? null }),
  });
  const lookUp = defineTool({
    name: 'look_up',
    description: 'Find an order',
    inputSchema: z.object({ orderId: z.string() }),
    effect: 'read',
    run({ orderId }) {
      const order = ORDERS.get(orderId);
      if (!order) throw new Error('There is no such order.');
      return order;
    },
  });
  const refund = defineTool({
    name: 'refund',
    description: 'Pay money back for an order that you have looked up, up to its total',
    inputSchema: z.object({ orderId: z.string(), amount: z.number().positive() }),
    async run(input) {
      await pay(input);
      return `Refunded ${input.amount}.`;
    },
  });
  return [verify, lookUp, refund] as const;
}

export type DeskTools = ReturnType<typeof deskTools>;
