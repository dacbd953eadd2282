// Both hooks on agents that run in the page. The handlers need no server, so the hook's `fetch` calls them.
import { createAgent, defineTool, memoryStore, query } from 'agentchart';
import { useAgentView } from 'agentchart/react';
import { scriptedModel, toolUse } from 'agentchart/testing';
import { createChatHandlers } from 'agentchart/ui';
import { useAgentChat } from 'agentchart/use-chat';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { createActor } from 'xstate';

const locate = defineTool({ name: 'locate', inputSchema: { type: 'object' }, run: 'host' });
const { client } = scriptedModel(({ messages }) =>
  JSON.stringify(messages.at(-1)).includes('Where') ? [toolUse('locate', { exact: true })] : 'Ok',
);
const beforeTurn = ({ messages }) =>
  JSON.stringify(messages.at(-1)).includes('Spend') ? { stop: 'No credit' } : undefined;
const agent = createAgent({ model: 'm', client, store: memoryStore(), tools: [locate], beforeTurn });
const open = (sessionId) => createActor(agent, { input: { sessionId } }).start();
const handlers = createChatHandlers({ agent, authorize: (_, id) => ({ sessionId: id }), describeStop: (stop) => stop });

const writer = open('long');
for (let turn = 0; turn < 22; turn++) await Array.fromAsync(query(writer, `Turn ${turn}`));
const waiting = open('waiting');
waiting.send({ type: 'prompt', content: 'Where' });
await new Promise((resolve) => waiting.on('tool_request', resolve));
const restored = open('long');

function Chat({ id }) {
  const chat = useAgentChat({
    id,
    fetch: (url, init) => handlers.fetch(new Request(url, init)),
    onToolCall({ toolCall }) {
      window.toolCalls = [...(window.toolCalls ?? []), toolCall];
      void chat.addToolOutput({ toolCallId: toolCall.toolCallId, output: 'Lisbon' });
    },
  });
  window[id] = chat;
  return null;
}

function View() {
  window.view = useAgentView(restored);
  return null;
}

createRoot(document.body).render(
  <StrictMode>
    <Chat id="long" />
    <Chat id="waiting" />
    <View />
  </StrictMode>,
);
