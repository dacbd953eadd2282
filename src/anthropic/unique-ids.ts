import type { Block, Message } from '../../machines/protocol/messages.ts';

/** The id itself if the API takes it, else the nearest one that it does. */
export function acceptableId(id: unknown, isTaken: (id: string) => boolean): string {
  const stem = (typeof id === 'string' && id.replace(/[^\w-]/g, '_')) || 'toolu';
  let candidate = stem;
  for (let count = 2; isTaken(candidate); count++) candidate = `${stem}_${count}`;
  return candidate;
}

const idsIn = (history: readonly Message[]): Set<string> => {
  const ids = new Set<string>();
  for (const { content } of history) for (const block of content) if (block.type === 'tool_use') ids.add(block.id);
  return ids;
};

/** Some gateways number calls from zero in every reply, and the API rejects a history that repeats an id. */
export function uniqueCallIds(history: readonly Message[]): (block: Block) => Block {
  let taken: Set<string> | undefined;
  return (block) => {
    if (block.type !== 'tool_use') return block;
    const ids = (taken ??= idsIn(history));
    const id = acceptableId(block.id, (candidate) => ids.has(candidate));
    ids.add(id);
    return id === block.id ? block : { ...block, id };
  };
}
