import type { TurnSettings } from '../../machines/contract/commands.ts';
import type { PlaybookState } from '../../machines/contract/playbook.ts';
import { plainCopy, type ToolUseBlock } from '../../machines/messages/messages.ts';
import type { Traits } from '../../machines/tool-call/contract.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import type { Toolset } from '../tools/toolset.ts';
import { flawIn, toolIn } from './check-machine.ts';
import { metaOf } from './meta.ts';
import type { Playbook } from './playbook.ts';
import { allStates } from './states.ts';

const CALL_EVENTS = ['start', 'done', 'error', 'unknown'];

/** Throws for a name that the agent lacks, and for events that its tools cannot give. */
export function checkToolNames(playbook: Playbook, toolset: Toolset): void {
  withMoveTools(playbook, toolset);
  for (const node of allStates(playbook.machine.root)) {
    const heard = [...node.transitions.keys()].flatMap((descriptor) => toolIn(descriptor) ?? []);
    const missing = [...(metaOf(node).tools ?? []), ...heard].find((name) => !toolset.has(name));
    const known = [...toolset.keys()].join(', ') || 'none';
    if (missing) throw flawIn(node, `names the tool "${missing}", which the agent does not have. It has: ${known}`);
    const remote = heard.find((name) => !toolset.get(name)?.tool);
    if (remote)
      throw flawIn(node, `waits for a call of "${remote}", which the API runs. The loop sees no such call start`);
  }
}

export function withMoveTools({ moveTools }: Playbook, toolset: Toolset): Toolset {
  const clash = moveTools.find(({ name }) => toolset.has(name));
  if (clash) throw new ConfigurationError(`"${clash.name}" is both a tool and one of the playbook's modelEvents`);
  return new Map([...toolset, ...moveTools.map((tool) => [tool.name, { definition: tool.definition, tool }] as const)]);
}

/** Whether the calls of this tool can move the playbook. */
export const hearsTool = ({ rules }: Playbook, name: string): boolean =>
  CALL_EVENTS.some((what) => rules.hears(`tool.${name}.${what}`));

/** A call that can move the playbook runs alone, once its reply is stored, so that each later one sees what it did. */
export function governedTraits(playbook: Playbook, call: ToolUseBlock, traits: Traits, parsed: unknown): Traits {
  const name = traits.listedAs ?? call.name;
  const isMove = playbook.rules.moves.includes(name);
  if (!isMove && !hearsTool(playbook, name)) return traits;
  return { ...traits, exclusive: true, forPlaybook: { isMove, input: plainCopy(parsed) } };
}

type Wish = Pick<TurnSettings, 'tools' | 'instructions'>;

/** The host can take away tools that the state allows, but cannot add any. Its instructions follow the state's. */
export function governedWish(
  { rules }: Playbook,
  stored: PlaybookState | undefined,
  wish: Wish,
  toolset: Toolset,
): Wish {
  const standing = rules.standing(stored);
  const isOffered = (name: string): boolean =>
    rules.moves.includes(name)
      ? standing.moves.includes(name)
      : [standing.tools, wish.tools].every((names) => names?.includes(name) ?? true);
  return {
    tools: [...toolset.keys()].filter(isOffered),
    instructions: [standing.instructions, wish.instructions].filter(Boolean).join('\n\n'),
  };
}
