import type { AnyTool, Playbook, Tool } from '../../index.ts';
import { checkToolNames, describeError, hearsTool, toToolset } from '../../integration.ts';

/** An event of a playbook, or `agent.finish`. Its type says who sends it. */
export interface PlaybookStep {
  type: string;
  [field: string]: unknown;
}

/** The model ends its turn with an answer, and the playbook lets it. */
export const FINISH = 'agent.finish';

export interface Samples {
  /** For a tool or a model's event: inputs as the model would give them. For a host's event: its fields. */
  inputs?: readonly unknown[] | undefined;
  /** What the tool may return. */
  outputs?: readonly unknown[] | undefined;
}

/** A tool, a model's event or a host's event, with the payloads to try. */
export interface Player {
  name: string;
  source: 'tool' | 'model' | 'host';
  /** As the playbook gets them. */
  inputs: readonly unknown[];
  outputs: readonly unknown[];
  samples: Samples;
  /** Whether it can move the playbook. */
  isHeard: boolean;
  tool?: Tool;
}

export type Toolset = ReturnType<typeof toToolset>;

/** By the names that the playbook knows them by. One that the API runs has only a definition. */
export function toolsOf(playbook: Playbook, tools: readonly AnyTool<never>[]): Toolset {
  const toolset = toToolset(tools);
  checkToolNames(playbook, toolset);
  return toolset;
}

export const callIn = (type: string): { name: string; what: string } | undefined => {
  const [, name, what] = /^tool\.([^.]+)\.(\w+)$/.exec(type) ?? [];
  return name && what ? { name, what } : undefined;
};

export const isRead = ({ effect }: Tool, input: unknown): boolean =>
  (typeof effect === 'function' && Object.keys(Object(input)).length > 0 ? effect(input) : effect) === 'read';

async function parsed(name: string, tool: Tool | undefined, input: unknown): Promise<unknown> {
  try {
    return JSON.parse(JSON.stringify(tool ? await tool.parse(input) : input));
  } catch (error) {
    throw new TypeError(
      `samples.${name} has the input ${JSON.stringify(input)}, which is invalid: ${describeError(error)}`,
    );
  }
}

/** All who can act on a playbook. */
export async function castOf(
  playbook: Playbook,
  tools: readonly AnyTool<never>[],
  allSamples: Readonly<Record<string, Samples | undefined>>,
): Promise<Player[]> {
  const { moveTools, rules } = playbook;
  const players = [
    ...[...toolsOf(playbook, tools)].flatMap(([name, { tool }]) =>
      tool ? { name, tool, source: 'tool' as const } : [],
    ),
    ...moveTools.map((tool) => ({ name: tool.name, tool, source: 'model' as const })),
    ...rules.hostEvents.map((type) => ({ name: type.replace('*', 'other'), source: 'host' as const })),
  ];
  const stray = Object.keys(allSamples).find((key) => !players.some(({ name }) => name === key));
  if (stray) throw new TypeError(`samples.${stray} is neither a tool nor an event of the playbook.`);
  return Promise.all(
    players.map(async (player: Pick<Player, 'name' | 'source' | 'tool'>) => {
      const { name, source, tool } = player;
      const samples = allSamples[name] ?? {};
      const inputs = await Promise.all((samples.inputs ?? []).map((input) => parsed(name, tool, input)));
      return {
        ...player,
        samples,
        inputs: inputs.length > 0 ? inputs : [{}],
        outputs: samples.outputs?.length ? samples.outputs : [undefined],
        isHeard: source !== 'tool' || hearsTool(playbook, name),
      };
    }),
  );
}
