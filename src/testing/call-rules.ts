import { isRecord } from '../integration.ts';
import { innerBlocks, isServerCall, type ModelRequest, type PlacedBlock, type WireBlock } from './request.ts';
import { allTools } from './tool-rules.ts';

/** The id of the server call whose code made this call. */
const callerOf = ({ caller }: WireBlock): unknown =>
  isRecord(caller) && caller.type !== 'direct' ? caller.tool_id : undefined;

function brokenAnswer(result: WireBlock, call: WireBlock, mayWait: boolean): string | undefined {
  if ((result.toolset_name ?? null) !== (call.toolset_name ?? null))
    return '`toolset_name` must be that of the `tool_use` that it answers';
  if (result.status === 'running' && !mayWait) return '`status: running` needs the `wait` tool';
  if (callerOf(call) === undefined) return undefined;
  const inner = innerBlocks(result);
  if (result.status === 'running') return 'a call from code execution cannot be left running';
  if ([result, ...inner].some(({ cache_control }) => cache_control != null))
    return 'the result of a call from code execution cannot have cache_control';
  return inner.every(({ type }) => type === 'text')
    ? undefined
    : 'the result of a call from code execution must be text';
}

/** Web tools filter their results with code from their 2026 versions on. */
const usesContainer = ({ type }: Record<string, unknown>): boolean =>
  /^(code_execution_|web_(search|fetch)_(?!2025))/.test(String(type));

/** What a result owes to its call, and what calls from code need. The history is known to be paired. */
export function brokenCallRule(request: ModelRequest, blocks: readonly PlacedBlock[]): string | undefined {
  const tools = allTools(request, blocks);
  const mayWait = tools.some(({ type }) => String(type).startsWith('wait_'));
  const calls = new Map<unknown, WireBlock>();
  const onServer = new Set<unknown>();
  for (const { block, path } of blocks) {
    if (block.type === 'tool_use') calls.set(block.id, block);
    if (isServerCall(block)) onServer.add(block.id);
    onServer.delete(block.tool_use_id);
    const call = block.type === 'tool_result' ? calls.get(block.tool_use_id) : undefined;
    const problem = call && brokenAnswer(block, call, mayWait);
    if (problem) return `${path}: ${problem}`;
  }
  const { container } = request;
  if (container != null && !tools.some(usesContainer))
    return 'container: can only be provided with a tool that uses one, such as code execution';
  const codeWaits = calls.values().some((call) => onServer.has(callerOf(call)));
  return codeWaits && !(isRecord(container) ? container.id : container)
    ? 'container: its id is required while code execution waits for a tool call'
    : undefined;
}
