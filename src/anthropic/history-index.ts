import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta';
import { type Block, isCalledFromCode, isToolUse, type Message } from '../../machines/messages/messages.ts';
import { type Spot, spotsIn } from './marker-spots.ts';
import { changesIn, keyOfChange, referencesIn } from './tool-mentions.ts';

/** What each request needs to know about the whole history. */
export interface HistoryIndex {
  callIds: Set<string>;
  callIdsFromCode: Set<string>;
  /** The host's own cache markers. */
  spots: Spot[];
  /** Tools that a search loaded or a system message names, which the request must have. */
  neededTools: Set<string>;
  /** Tools that a system message defines, each in its latest form. */
  definedTools: Map<string, BetaToolUnion>;
  /** Tools that a system message has removed, and none has added since. */
  removedTools: Set<string>;
}

type Known = HistoryIndex & { messages: readonly Message[] };

/** By a history's first message. */
const latest = new WeakMap<Message, Known>();

const emptyIndex = (): Known => ({
  callIds: new Set(),
  callIdsFromCode: new Set(),
  spots: [],
  neededTools: new Set(),
  definedTools: new Map(),
  removedTools: new Set(),
  messages: [],
});

function addBlock(index: HistoryIndex, block: Block, role: Message['role']): void {
  if (isToolUse(block)) {
    index.callIds.add(block.id);
    if (isCalledFromCode(block)) index.callIdsFromCode.add(block.id);
  }
  for (const name of referencesIn(block)) index.neededTools.add(name);
  // A user cannot give a tool back.
  if (role === 'user') return;
  for (const change of changesIn(block)) {
    const key = keyOfChange(change);
    if (change.tool.type === 'tool_definition') index.definedTools.set(key, change.tool.definition);
    else index.neededTools.add(key);
    if (change.type === 'tool_addition') index.removedTools.delete(key);
    else if (change.tool.type === 'tool_reference') index.removedTools.add(key);
  }
}

/** A history that has only grown costs its new messages. The index then grows in place. */
export function indexOf(messages: readonly Message[]): HistoryIndex {
  const [first] = messages;
  const known = first && latest.get(first);
  if (known?.messages === messages) return known;
  const hasGrown = known?.messages.every((message, at) => message === messages[at]);
  const index = known && hasGrown ? known : emptyIndex();
  const from = index.messages.length;
  messages.slice(from).forEach(({ role, content }, at) => {
    for (const spot of spotsIn(content, from + at)) index.spots.push(spot);
    for (const block of content) addBlock(index, block, role);
  });
  index.messages = messages;
  if (first) latest.set(first, index);
  return index;
}
