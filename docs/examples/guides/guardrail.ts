import { createAgent, defineTool, query } from 'agentchart';
import { createActor } from 'xstate';
import { z } from 'zod';

const refund = defineTool({
  name: 'refund',
  description: "Pay money back on the customer's order",
  inputSchema: z.object({ euros: z.number().positive() }),
  run: ({ euros }) => `Refunded ${euros} euros.`,
});

const agent = createAgent({
  model: 'claude-sonnet-5-6',
  tools: [refund],
  canUseTool: ({ name, input }) =>
    name === 'refund' && input.euros > 50 ? { decision: 'deny', message: 'At most 50 euros.' } : 'allow',
  reviewAnswer: ({ text }) =>
    /\b(\d[ -]?){16}\b/.test(text) ? { retry: 'Never write out a card number.', retract: true } : undefined,
});

for await (const event of query(createActor(agent).start(), 'My mug came broken. Refund it to my card.')) {
  if (event.type === 'result') console.log(event.error?.message ?? event.text);
}
