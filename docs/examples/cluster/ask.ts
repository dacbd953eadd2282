// Sends a prompt, prints the reply as it comes from whichever worker has it, and approves what it is asked.
import { Client, Connection } from '@temporalio/client';
import { sessionClient } from 'agentchart/temporal';
import { takeWhile } from 'rxjs';
import { address, pool, store, taskQueue } from './settings.ts';

const connection = await Connection.connect({ address });
const sessions = sessionClient({ client: new Client({ connection }), store, taskQueue });
const sessionId = crypto.randomUUID();

const { events } = await store.follow(sessionId);
await sessions.send(sessionId, { type: 'prompt', content: 'Refund my order', id: 'first' });

const answers: Promise<void>[] = [];
await events.pipe(takeWhile(({ type }) => type !== 'result', true)).forEach((event) => {
  if (event.type === 'stream_event' && event.event.type === 'content_block_delta') {
    const { delta } = event.event;
    if (delta.type === 'text_delta') process.stdout.write(delta.text);
  } else if (event.type === 'approval_request') {
    console.log(`\n[approving ${event.name}]`);
    answers.push(sessions.send(sessionId, { type: 'approve', toolUseId: event.toolUseId }));
  } else if (event.type === 'result') {
    console.log(`\n[${event.reason}]`);
  }
});
await Promise.all(answers);
await Promise.all([connection.close(), pool.end()]);
