import { createClient } from 'agentchart';
import { fileStore } from 'agentchart/node';
import { faults, reply, scriptedModel, toolUse } from 'agentchart/testing';
import { startServer } from './server.ts';

const slowly = { paceMs: 150, deltaSize: 8 };

// Each message gets a stream that breaks, a call that needs approval, and a reply that is slow enough to reload in.
const demo = scriptedModel(({ messages, stream }) => {
  if (!stream) return ['The first try broke, so this is the second.', toolUse('save_note', { text: 'Buy milk' })];
  return JSON.stringify(messages.at(-1)).includes('"tool_result"')
    ? reply(['Reload the page while I write this, and the reply will go on from where it is. '.repeat(3)], slowly)
    : faults.cut(['This stream is about to break, and these words will go.'], slowly);
});

const { url } = await startServer({
  client: process.argv.includes('--live') ? createClient() : demo.client,
  store: fileStore('.cache/sessions'),
  port: Number(process.env.PORT ?? 3000),
});
console.log(`Open ${url}`);
