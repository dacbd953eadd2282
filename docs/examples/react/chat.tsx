import { useActorRef, useSelector } from '@xstate/react';
import { emptyView, getPhase, observe, reduceView, type ViewMessage } from 'agentchart';
import { type ReactNode, useEffect, useReducer } from 'react';
import { agent } from './agent.ts';

function Message({ message }: { message: ViewMessage }): ReactNode {
  switch (message.kind) {
    case 'prompt':
      return <li className="prompt">{message.content.map((block) => (block.type === 'text' ? block.text : ''))}</li>;
    case 'tool':
      return (
        <li className="tool">
          {message.name} {JSON.stringify(message.input)} <em>{message.status}</em>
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
  const phase = useSelector(actor, getPhase);
  const [{ messages, live, runId, result }, fold] = useReducer(reduceView, emptyView);

  useEffect(() => {
    const subscription = observe(actor).subscribe(fold);
    return () => subscription.unsubscribe();
  }, [actor]);

  function send(form: FormData): void {
    const content = form.get('prompt');
    if (typeof content === 'string') actor.send({ type: 'prompt', content });
  }

  return (
    <main>
      <header>
        <h1>Weather</h1>
        <output aria-label="Phase">{phase}</output>
      </header>
      <ol>
        {messages.map((message) => (
          <Message key={message.uuid} message={message} />
        ))}
        {live && <li className={live.kind}>{live.kind === 'tool' ? `${live.name} ${live.json}` : live.text}</li>}
      </ol>
      {result?.error && <p role="alert">{result.error.message}</p>}
      <form action={send}>
        <input name="prompt" aria-label="Prompt" defaultValue="How is the weather in Lisbon?" required />
        <button type="submit">Send</button>
        <button type="button" disabled={!runId} onClick={() => actor.send({ type: 'abort' })}>
          Stop
        </button>
      </form>
    </main>
  );
}
