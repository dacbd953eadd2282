// A new process. It sends a stored session one message, and a short one again once its code is warm.
import { ask, openStore, timed } from './session.mjs';

const { where, sessionId, prompt } = JSON.parse(process.argv[2]);
await using opened = await openStore(where);
const cold = await timed(() => ask(opened.store, sessionId, prompt));
const heapMb = process.memoryUsage().heapUsed / 1e6;
for (let run = 0; run < 3; run++) await ask(opened.store, sessionId, 'hi');
const warm = await timed(() => ask(opened.store, sessionId, 'hi'));
console.log(JSON.stringify({ cold, warm, heapMb }));
