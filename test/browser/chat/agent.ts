import { createClient, type SessionStore } from 'agentchart';
import { shopAgent } from '../../../docs/examples/use-chat/agent.ts';

/** What `startServer` must be given for the suite. */
export const SERVER_OPTIONS = { deskKey: 'desk', maxBodyBytes: 20_000 };

/** The example's agent, on the model and the shop that a test serves at `backendUrl`. */
export function testAgent(backendUrl: string, store: SessionStore) {
  const call = async (action: string, input: object, signal?: AbortSignal) =>
    (await fetch(`${backendUrl}/shop`, { method: 'POST', body: JSON.stringify({ action, ...input }), signal })).text();
  return shopAgent({
    client: createClient({ baseURL: backendUrl, apiKey: 'dummy' }),
    store,
    shop: {
      findOrder: (order) => call('find', { order }),
      changeAddress: (order, address) => call('address', { order, address }),
      refund: (order, amount, signal) => call('refund', { order, amount }, signal),
    },
  });
}
