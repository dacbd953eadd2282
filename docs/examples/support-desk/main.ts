import { getPlaybookState, query } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { createActor } from 'xstate';
import { supportDesk } from './agent.ts';
import { COMPLAINT, PROTEST, script } from './script.ts';

// Leave out `client` to talk to the real API.
const agent = supportDesk({ client: scriptedModel(script).client, pay: (refund) => console.log('paid:', refund) });
const actor = createActor(agent).start();

actor.on('playbook_move', ({ event, to }) => console.log(`${event} -> ${JSON.stringify(to)}`));
actor.on('approval_request', ({ toolUseId }) => {
  console.log('manager: 60, not 80');
  actor.send({ type: 'approve', toolUseId, input: { orderId: 'A-42', amount: 60 } });
});

for (const prompt of [COMPLAINT, PROTEST]) {
  console.log(`customer: ${prompt}`);
  for await (const event of query(actor, prompt)) {
    if (event.type === 'result') console.log(`desk: ${event.error?.message ?? event.text}`);
  }
}

actor.send({ type: 'playbook', event: { type: 'released' } });
console.log('refunded in all:', getPlaybookState(actor.getSnapshot()).context.refunded);
