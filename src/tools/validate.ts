import { describeError } from '../../machines/contract/failure.ts';
import type { Validation, ValidationInput } from '../../machines/tool-call/contract.ts';
import { isEffect } from './define-tool.ts';
import type { Toolset } from './toolset.ts';

function unknownTool(name: string, toolset: Toolset): string {
  const names = [...toolset].filter(([, { tool }]) => tool).map(([known]) => known);
  return `There is no tool named "${name}". ${names.length > 0 ? `The tools are: ${names.join(', ')}.` : 'No tools can be called.'}`;
}

export async function validateCall(
  { call, input, malformed }: ValidationInput,
  toolset: Toolset,
  defaultTimeoutMs: number,
): Promise<Validation> {
  const tool = toolset.get(call.name)?.tool;
  if (!tool) return { ok: false, cancelsSiblings: false, problem: unknownTool(call.name, toolset) };
  const cancelsSiblings = tool.cancelsSiblings === true;
  const invalid = (why: string): Validation => ({
    ok: false,
    cancelsSiblings,
    problem: `Invalid input for "${call.name}", so it did not run. Fix this and call it again:\n${why}`,
  });
  if (malformed) return invalid('- the input was not one whole, valid JSON object');
  try {
    const parsed = await tool.parse(input);
    const declared = typeof tool.effect === 'function' ? tool.effect(parsed) : tool.effect;
    const effect = isEffect(declared) ? declared : 'write';
    const traits = {
      effect,
      exclusive: effect !== 'read' && !tool.concurrent,
      timeoutMs: tool.timeoutMs ?? defaultTimeoutMs,
    };
    return { ok: true, cancelsSiblings, parsed, traits };
  } catch (error) {
    return invalid(describeError(error));
  }
}
