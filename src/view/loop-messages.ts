import type { Block } from '../../machines/messages/messages.ts';
import { synthesised } from '../../machines/messages/results.ts';

/** The result only says that its call runs in the background. The outcome follows as a `late_outcome`. */
export const isBackgroundResult = (block: Block): boolean =>
  block.type === 'tool_result' && block.content === synthesised.inBackground;
