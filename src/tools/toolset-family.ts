import type { BetaRunnableToolset } from '@anthropic-ai/sdk/lib/tools/BetaRunnableToolset';
import { plainCopy } from '../../machines/messages/messages.ts';
import { ConfigurationError } from './configuration-error.ts';
import { checkBehaviour } from './define-tool.ts';
import type { Tool, ToolBehaviour } from './tool.ts';

/** The `toolset_name` of the calls that a browser or computer toolset of this `type` answers. */
export const familyOf = (type: unknown): string | undefined => /^(browser|computer)_toolset_/.exec(String(type))?.[1];

/** One tool for all members. Each call is an exclusive write, which keeps them in the model's order. */
export function fromRunnableToolset(toolset: BetaRunnableToolset & ToolBehaviour<unknown>, family: string): Tool {
  const { effect, concurrent, cancelsSiblings, timeoutMs, polls } = checkBehaviour(toolset, family);
  if (effect !== undefined || concurrent !== undefined) {
    throw new ConfigurationError(`The ${family} toolset takes neither effect nor concurrent: its calls run in order`);
  }
  const definition = plainCopy(toolset);
  for (const key of ['cancelsSiblings', 'timeoutMs', 'polls']) Reflect.deleteProperty(definition, key);
  return {
    name: family,
    family,
    definition,
    cancelsSiblings,
    timeoutMs,
    polls,
    parse: async (input) => structuredClone(input),
    async run(input, { signal }, { call }) {
      const toolUse = { type: call.type, id: call.id, name: call.name, toolset_name: family, input };
      const content = await toolset.run({ signal, toolUse, toolUseBlock: toolUse }, toolUse);
      return content.length > 0 ? content : '';
    },
    close: toolset.close?.bind(toolset),
  };
}
