import { toolKey } from '../../machines/agent/check-command.ts';
import { describeError } from '../../machines/contract/failure.ts';
import type { ToolUseBlock } from '../../machines/messages/messages.ts';
import { standInProblems } from '../../machines/messages/stand-ins.ts';
import type { Validation, ValidationInput } from '../../machines/tool-call/contract.ts';
import { plainCopy } from '../../machines/messages/messages.ts';
import { isEffect } from './define-tool.ts';
import { inputError } from './json-schema.ts';
import { type Toolset, toolFor } from './toolset.ts';

function unknownTool({ name, toolset_name: family }: ToolUseBlock, toolset: Toolset): string {
  if (family) return `There is no toolset named "${family}", so its "${name}" did not run.`;
  const tools = [...toolset.values()].flatMap(({ tool }) => tool ?? []);
  if (tools.some((tool) => tool.family === name))
    return `The ${name} toolset could not read this call's actions, so none of them ran. Send them again.`;
  const names = tools.map((tool) => (tool.family ? `the ${tool.family} toolset` : tool.name));
  return `There is no tool named "${name}". ${names.length > 0 ? `The tools are: ${names.join(', ')}.` : 'No tools can be called.'}`;
}

export async function validateCall(
  { call, input }: ValidationInput,
  toolset: Toolset,
  defaultTimeoutMs: number,
): Promise<Validation> {
  const tool = toolFor(toolset, call);
  if (!tool) return { ok: false, cancelsSiblings: false, problem: unknownTool(call, toolset) };
  const cancelsSiblings = tool.cancelsSiblings === true;
  const invalid = (why: string): Validation => ({
    ok: false,
    cancelsSiblings,
    problem: `Invalid input for "${call.name}", so it did not run. Fix this and call it again:\n${why}`,
  });
  try {
    const lost = standInProblems(input);
    if (lost.length > 0) throw inputError(lost);
    const parsed = await tool.parse(input);
    const declared = typeof tool.effect === 'function' ? tool.effect(parsed) : tool.effect;
    const effect = isEffect(declared) ? declared : 'write';
    const traits = {
      effect,
      exclusive: effect !== 'read' && !tool.concurrent,
      timeoutMs: tool.timeoutMs ?? defaultTimeoutMs,
      ...(tool.answeredBy && { answeredBy: tool.answeredBy }),
      ...(tool.family && { listedAs: toolKey(tool.definition) }),
    };
    return { ok: true, cancelsSiblings, parsed: tool.answeredBy === 'host' ? plainCopy(parsed) : parsed, traits };
  } catch (error) {
    return invalid(describeError(error));
  }
}
