import { useChat } from '@ai-sdk/react';
import { approvalsAnswered, type ChatMessage } from 'agentchart/ui';
import { getToolName, isToolUIPart, type UIMessage } from 'ai';
import { useState } from 'react';
import { createRoot } from 'react-dom/client';

const chatId = 'demo';

type Answer = (response: { id: string; approved: boolean }) => unknown;

function Part({ part, answer }: { part: UIMessage['parts'][number]; answer: Answer }) {
  if (part.type === 'text' || part.type === 'reasoning') return <p className={part.type}>{part.text}</p>;
  if (part.type === 'source-url') return <a href={part.url}>{part.title ?? part.url}</a>;
  if (!isToolUIPart(part)) return null;
  return (
    <div className="tool">
      <b>{getToolName(part)}</b> <code>{JSON.stringify(part.input)}</code>
      {part.state === 'approval-requested' && (
        <>
          <p>{part.approval.requestReason}</p>
          <button onClick={() => answer({ id: part.approval.id, approved: true })}>Approve</button>
          <button onClick={() => answer({ id: part.approval.id, approved: false })}>Deny</button>
        </>
      )}
      {part.state === 'output-available' && (
        <p>{typeof part.output === 'string' ? part.output : JSON.stringify(part.output)}</p>
      )}
      {part.state === 'output-error' && <p>{part.errorText}</p>}
      {part.state === 'output-denied' && <p>Not approved.</p>}
    </div>
  );
}

function Chat({ history }: { history: ChatMessage[] }) {
  const [text, setText] = useState('');
  const { messages, sendMessage, regenerate, addToolApprovalResponse, status, error } = useChat<UIMessage>({
    id: chatId,
    messages: history,
    resume: true,
    sendAutomaticallyWhen: approvalsAnswered,
  });
  const isBusy = status === 'submitted' || status === 'streaming';
  return (
    <main data-status={status}>
      <h1>agentchart with useChat</h1>
      {messages.map(({ id, role, parts }) => (
        <article key={id} className={role}>
          {parts.map((part, at) => (
            <Part key={at} part={part} answer={addToolApprovalResponse} />
          ))}
        </article>
      ))}
      {error && (
        <p role="alert">
          {error.message} <button onClick={() => regenerate()}>Retry</button>
        </p>
      )}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void sendMessage({ text });
          setText('');
        }}
      >
        <input aria-label="Message" placeholder="Message" value={text} onChange={(e) => setText(e.target.value)} />
        <button disabled={isBusy || !text.trim()}>Send</button>
        <button
          type="button"
          disabled={!isBusy}
          onClick={() => fetch(`/api/chat/${chatId}/stream`, { method: 'DELETE' })}
        >
          Stop
        </button>
      </form>
    </main>
  );
}

const root = createRoot(document.querySelector('#root') ?? document.body);
void fetch(`/api/chat/${chatId}`).then(async (response) =>
  root.render(response.ok ? <Chat history={await response.json()} /> : <p role="alert">{await response.text()}</p>),
);
