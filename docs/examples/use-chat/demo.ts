// A shop and a model that are only pretend, so that the example runs with no key.
import { setTimeout as sleep } from 'node:timers/promises';
import { faults, reply, scriptedModel, toolUse } from 'agentchart/testing';
import type { Shop } from './agent.ts';

export const demoShop: Shop = {
  findOrder: (order) => sleep(800, `Order ${order}: a cast-iron teapot, €80, to be sent tomorrow.`),
  changeAddress: (order, address) => sleep(800, `Order ${order} now goes to ${address}.`),
  refund: (order, amount) => sleep(800, `Paid back €${amount} for order ${order}.`),
};

const pace = { paceMs: 40, deltaSize: 6 };
const order = '1042';

const CALLS = [
  [/refund/i, 'refund', { order, amount: 80 }],
  [/address/i, 'change_address', { order, address: '12 Harbour Street' }],
  [/deliver/i, 'ask_customer', { question: 'Which day suits you?', options: ['Thursday', 'Friday', 'Saturday'] }],
  [/order/i, 'find_order', { order }],
] as const;

export const demoModel = scriptedModel(({ messages, stream }) => {
  const { content = '' } = messages.at(-1) ?? {};
  const last = typeof content === 'string' ? { type: 'text' as const, text: content } : content.at(-1);
  if (last?.type === 'tool_result') {
    return reply(
      [last.is_error ? 'That was not done. Can I help in another way?' : 'There you are. Anything else?'],
      pace,
    );
  }
  const text = last?.type === 'text' ? String(last.text) : '';
  const call = CALLS.find(([words]) => words.test(text));
  if (call) return reply(['One moment.', toolUse(call[1], call[2])], pace);
  if (stream && /break/i.test(text))
    return faults.cut(['This stream is about to break, and these words will go.'], pace);
  const help = 'I follow a script, and know the words "order", "address", "delivery", "refund" and "break". ';
  return reply([help + 'Reload the page while I write, or stop the server, and see what becomes of this reply.'], pace);
});
