import { type InspectColor, styleText } from 'node:util';
import type { AgentEvent, Block } from 'agentchart';

export function print(label: string, text: string, style: InspectColor = 'reset') {
  const plain = text.replace(/\p{Cc}+/gu, ' ').replace(/ +/g, ' ');
  console.log(styleText(style, `  ${label.padEnd(10)} ${plain.length > 88 ? `${plain.slice(0, 87)}…` : plain}`));
}

function describe(block: Block | undefined): string {
  if (block?.type === 'text') return block.text;
  if (block?.type === 'tool_use') return `${block.name} ${JSON.stringify(block.input)}`;
  return block?.type === 'tool_result' && typeof block.content === 'string' ? block.content : '';
}

export function printEvent(event: AgentEvent) {
  switch (event.type) {
    case 'assistant':
      return print('assistant', describe(event.message.content[0]));
    case 'user': {
      const [block] = event.message.content;
      if (block?.type !== 'tool_result') return print('user', describe(block), 'bold');
      return print(
        'result',
        `${block.is_error ? '(synthesised) ' : ''}${describe(block)}`,
        block.is_error ? 'yellow' : 'green',
      );
    }
    case 'tombstone':
      return print('tombstone', describe(event.message.message.content[0]), 'red');
    case 'playbook_move':
      return print('playbook', `${JSON.stringify(event.from)} to ${JSON.stringify(event.to)}`, 'magenta');
    case 'retry':
      return print('retry', `${event.error.kind}, waiting ${event.delayMs} ms`, 'yellow');
    case 'fallback':
      return print(
        'fallback',
        event.kind === 'model' ? `${event.from} to ${event.to}` : 'the same request, not streamed',
        'yellow',
      );
    case 'result':
      return print('end', event.error ? `${event.reason}: ${event.error.message}` : event.reason, 'bold');
  }
}
