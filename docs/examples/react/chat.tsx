import { useActorRef } from '@xstate/react';
import type { Block, ToolStatus, ViewMessage } from 'agentchart';
import { useAgentView } from 'agentchart/react';
import { type ReactNode, useRef } from 'react';
import { agent } from './agent.ts';

const STATUS: Partial<Record<ToolStatus, string>> = { pending: 'running', error: 'not finished' };

const textOf = (content: readonly Block[]) => content.map((block) => (block.type === 'text' ? block.text : ''));

function Message({ message }: { message: ViewMessage }): ReactNode {
  switch (message.kind) {
    case 'prompt':
      return <li className="prompt">{textOf(message.content)}</li>;
    case 'tool':
      return (
        <li className="tool">
          {message.name} {JSON.stringify(message.input)} <em>{STATUS[message.status] ?? message.status}</em>
        </li>
      );
    case 'block':
      return null;
    default:
      return <li className={message.kind}>{message.text}</li>;
  }
}

export function Chat(): ReactNode {
  const actor = useActorRef(agent);
  const { messages, live, queue, phase, runId, result, stop } = useAgentView(actor);
  const input = useRef<HTMLInputElement>(null);
  const log = useRef<HTMLDivElement>(null);

  function send(form: FormData): void {
    const content = form.get('prompt');
    if (typeof content === 'string') actor.send({ type: 'prompt', content });
    // The log is laid out from its end, where it then stays as content comes.
    log.current?.scrollTo({ top: 0 });
    input.current?.focus();
  }

  return (
    <main>
      <header>
        <h1>Weather</h1>
        <output aria-label="Phase">{phase}</output>
      </header>
      <div role="log" ref={log}>
        <ol>
          {messages.map((message) => (
            <Message key={message.uuid} message={message} />
          ))}
          {live && <li className={live.kind}>{live.kind === 'tool' ? `${live.name} ${live.json}` : live.text}</li>}
          {phase === 'aborted' && <li className="mark">Stopped.</li>}
          {queue.map(({ uuid, content }) => (
            <li key={uuid} className="prompt waiting">
              {textOf(content)} <em>waiting</em>
            </li>
          ))}
        </ol>
      </div>
      {result?.error && <p role="alert">{result.error.message}</p>}
      <form action={send}>
        <input ref={input} name="prompt" aria-label="Prompt" defaultValue="How is the weather in Lisbon?" required />
        <button type="submit">Send</button>
        <button type="button" disabled={!runId && queue.length === 0} onClick={stop}>
          Stop
        </button>
      </form>
    </main>
  );
}
