import { useAgentChat } from 'agentchart/use-chat';
import { type SubmitEvent, useEffect, useRef, useState } from 'react';
import { submitOnEnter } from './editor.tsx';
import { Message } from './message.tsx';

const IDEAS = ['Where is my order?', 'Change my address', 'Choose a delivery day', 'I want a refund'];

export function Chat({ id, onChange }: { id: string; onChange: () => unknown }) {
  const chat = useAgentChat({ id, throttle: 30 });
  const { messages, status, error } = chat;
  const [draft, setDraft] = useState('');
  const input = useRef<HTMLTextAreaElement>(null);
  const log = useRef<HTMLDivElement>(null);
  const lastStored = messages.findLast(({ metadata }) => metadata?.status !== 'unsent');

  useEffect(() => {
    if (status !== 'submitted') onChange();
  }, [status, onChange]);

  const focusInput = () => input.current?.focus();

  function send(text: string) {
    void chat.sendMessage({ text });
    // The log is laid out from its end, where it then stays as content comes.
    log.current?.scrollTo({ top: 0 });
    focusInput();
  }

  function submit(event: SubmitEvent) {
    event.preventDefault();
    if (draft.trim()) send(draft);
    setDraft('');
  }

  return (
    <main data-status={chat.isLoading ? 'loading' : status}>
      <div className="log" role="log" ref={log}>
        <div>
          {chat.hasEarlier && <button onClick={chat.loadEarlier}>Earlier messages</button>}
          {messages.map((message) => (
            <Message
              key={message.id}
              message={message}
              chat={chat}
              isLast={message === lastStored}
              onEdited={focusInput}
            />
          ))}
          {messages.length === 0 && !chat.isLoading && !error && (
            <section className="ideas">
              <h2>How can we help?</h2>
              {IDEAS.map((idea) => (
                <button key={idea} onClick={() => send(idea)}>
                  {idea}
                </button>
              ))}
            </section>
          )}
        </div>
      </div>
      {error && (
        <p role="alert">
          {error.message} <button onClick={chat.reload}>Retry</button>
        </p>
      )}
      <form className="composer" onSubmit={submit}>
        <textarea
          ref={input}
          aria-label="Message"
          placeholder="Message"
          autoFocus
          value={draft}
          onChange={({ target }) => setDraft(target.value)}
          onKeyDown={submitOnEnter}
        />
        {chat.canStop && (
          <button type="button" onClick={() => chat.stop().then(focusInput)}>
            Stop
          </button>
        )}
        <button className="primary">Send</button>
      </form>
    </main>
  );
}
