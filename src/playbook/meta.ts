import type { AnyStateNode } from 'xstate';
import type { RequestParams } from '../../machines/contract/commands.ts';
import type { Standing } from '../../machines/contract/playbook.ts';
import { lineOf } from './states.ts';

/** What a state of a playbook asks of the agent while it is active. */
export interface PlaybookMeta<TName extends string = string> {
  /** The tools that may start, beside those of the other active states. */
  tools?: readonly TName[];
  /** Adds to `system`, and to the instructions of the other active states. */
  instructions?: string;
  /** The deepest state's wins. */
  model?: string;
  /** Laid over the agent's own, the deepest state's last. */
  params?: RequestParams;
  /** `false` sends back a model that stops here, unless a state inside says `true`. */
  mayFinish?: boolean;
}

export const metaOf = (node: AnyStateNode): PlaybookMeta => node.meta ?? {};

const mayFinishIn = (leaf: AnyStateNode): boolean =>
  lineOf(leaf)
    .map((node) => metaOf(node).mayFinish)
    .find((may) => may !== undefined) ?? true;

/** What the `meta` of the active states adds up to. */
export function settingsOf(active: readonly AnyStateNode[]): Omit<Standing, 'state' | 'moves'> & { tools: string[] } {
  const written = active.map(metaOf);
  const byDepth = active.toSorted((a, b) => a.path.length - b.path.length).map(metaOf);
  const params = byDepth.flatMap((meta) => meta.params ?? []);
  return {
    tools: [...new Set(written.flatMap(({ tools = [] }) => tools))],
    instructions: written.flatMap(({ instructions }) => instructions || []).join('\n\n') || undefined,
    model: byDepth.findLast(({ model }) => model)?.model,
    params: params.length > 0 ? Object.assign({}, ...params) : undefined,
    mayFinish: active.filter((node) => !active.some(({ parent }) => parent === node)).every(mayFinishIn),
  };
}
