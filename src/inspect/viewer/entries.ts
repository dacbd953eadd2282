import type { AgentEvent, Failure } from '../../index.ts';
import { resultText } from '../../integration.ts';
import { textOf } from '../text.ts';
import type { EntryRow } from './rows.ts';

export type Entry = Pick<EntryRow, 'type' | 'text' | 'tone' | 'subject'>;

const why = ({ kind, status, message }: Failure): string => `${kind}: ${status ?? message}`;

const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** The line of the log for an event. Deltas have none. */
export function entryFor(event: AgentEvent): Entry | undefined {
  const line = (tone: Entry['tone'], text: string): Entry => ({ type: event.type, tone, text });
  switch (event.type) {
    case 'stream_event':
      return undefined;
    case 'stream_request_start':
      return { type: 'request', tone: 'plain', text: `${event.model}${event.streamed ? '' : ', not streamed'}` };
    case 'assistant': {
      const { content } = event.message;
      return { type: content[0].type, tone: 'plain', text: textOf(content), subject: event.uuid };
    }
    case 'user': {
      const entry = { text: textOf(event.message.content), subject: event.uuid };
      const result = event.message.content.find((block) => block.type === 'tool_result');
      if (result) return { ...entry, type: 'tool_result', tone: result.is_error ? 'bad' : 'plain' };
      return event.synthetic
        ? { ...entry, type: 'note', tone: 'notice' }
        : { ...entry, type: 'prompt', tone: 'prompt' };
    }
    case 'reply':
      return line('plain', `${event.stopReason}, ${counted(event.usage.output_tokens ?? 0, 'output token')}`);
    case 'progress':
      return line('plain', JSON.stringify(event.data) ?? '');
    case 'tombstone':
      return line('notice', `takes back ${event.message.message.content.map(({ type }) => type).join(', ')}`);
    case 'approval_request':
      return { type: 'approval', tone: 'notice', text: `${event.name} ${JSON.stringify(event.input)}` };
    case 'approval_resolved':
      return { type: 'approval', tone: 'notice', text: event.outcome };
    case 'tool_request':
      return { type: 'host', tone: 'notice', text: `${event.name} ${JSON.stringify(event.input)}` };
    case 'tool_request_resolved':
      return { type: 'host', tone: 'notice', text: event.outcome };
    case 'late_outcome':
      return line(event.isError ? 'bad' : 'plain', `${event.name}: ${resultText(event.content)}`);
    case 'retry':
      return line('notice', `attempt ${event.attempt} in ${Math.round(event.delayMs)} ms (${why(event.error)})`);
    case 'fallback': {
      const change = event.kind === 'model' ? `${event.from} → ${event.to}` : 'without streaming';
      return line('notice', `${change} (${why(event.error)})`);
    }
    case 'compaction':
      return line('notice', `${event.step}: ${event.error ?? `${event.tokensBefore} → ${event.tokensAfter} tokens`}`);
    case 'repair':
      return line('notice', event.changes.join('\n'));
    case 'result': {
      const summary = `${event.reason} after ${counted(event.turnCount, 'turn')}${event.stop ? `: ${event.stop}` : ''}`;
      return event.error ? line('bad', `${summary}: ${event.error.message}`) : line('prompt', summary);
    }
  }
}
