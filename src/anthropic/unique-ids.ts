import type { Block, Message, ToolUseBlock } from '../../machines/messages/messages.ts';
import { indexOf } from './history-index.ts';

/** The id itself if the API takes it, else the nearest one that it does. */
export function acceptableId(id: unknown, isTaken: (id: string) => boolean, firstSuffix = 2): string {
  const stem = (typeof id === 'string' && id.replace(/[^\w-]/g, '_')) || 'toolu';
  let candidate = stem;
  for (let count = firstSuffix; isTaken(candidate); count++) candidate = `${stem}_${count}`;
  return candidate;
}

/**
 * Some gateways number calls from zero in every reply, and the API rejects a history that repeats an id. A call that
 * comes twice in one reply, the same in id, name and input, is one call, and its repeat is dropped.
 */
export function uniqueCallIds(history: readonly Message[]): (block: Block) => Block | undefined {
  const { callIds } = indexOf(history);
  const seen: ToolUseBlock[] = [];
  const own = new Set<string>();
  return (block) => {
    if (block.type !== 'tool_use') return block;
    const content = ({ name, input }: ToolUseBlock): string => JSON.stringify([name, input]);
    if (seen.some((call) => block.id && call.id === block.id && content(call) === content(block))) return undefined;
    seen.push(block);
    const isTaken = (candidate: string): boolean => own.has(candidate) || callIds.has(candidate);
    const id = acceptableId(block.id, isTaken, history.length + 1);
    own.add(id);
    return id === block.id ? block : { ...block, id };
  };
}
