import type { CallToolRequestOptions, CallToolRequestParams, CallToolResult } from '@modelcontextprotocol/client';
import type { TASKS_EXTENSION_ID } from '@modelcontextprotocol/client/ext/tasks';
import type { ToolContext } from '../../index.ts';
import { LONGEST_DELAY_MS } from '../../integration.ts';
import type { McpClient } from './listing.ts';

const TASKS: typeof TASKS_EXTENSION_ID = 'io.modelcontextprotocol/tasks';

/** The result of one call, also where the server answers with a task. */
export async function callTool(
  client: McpClient,
  params: CallToolRequestParams,
  toolDefinition: CallToolRequestOptions['toolDefinition'],
  context: Pick<ToolContext, 'signal' | 'progress'>,
): Promise<CallToolResult> {
  // The client would give up after 60 s. The loop has its own time limit, so the client gets the longest that a timer takes.
  const options = { signal: context.signal, onprogress: context.progress, timeout: LONGEST_DELAY_MS, toolDefinition };
  if (!client.getServerCapabilities()?.extensions?.[TASKS]) return client.callTool(params, options);
  // Only tasks need the optional peer at run time.
  const { callAsTask } = await import('./tasks.ts');
  return callAsTask(client, params, options, context);
}
