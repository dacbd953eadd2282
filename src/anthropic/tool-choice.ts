import type { ModelRequest } from '../../machines/turn/contract.ts';
import type { ModelSpec } from './models.ts';

/** A forced choice holds for a prompt's first request only, or the model could never stop calling. */
export function withToolChoice<TSpec extends ModelSpec>(spec: TSpec, { purpose, isFirst }: ModelRequest): TSpec {
  const { tool_choice: choice, mcp_servers: servers } = spec.params ?? {};
  // An MCP server could act on a probe before it is stopped.
  if (purpose === 'probe' && servers?.length)
    return { ...spec, params: { ...spec.params, tool_choice: { type: 'none' } } };
  if ((isFirst && purpose !== 'summary') || (choice?.type !== 'any' && choice?.type !== 'tool')) return spec;
  const { disable_parallel_tool_use } = choice;
  return { ...spec, params: { ...spec.params, tool_choice: { type: 'auto', disable_parallel_tool_use } } };
}
