import type { Client } from '@modelcontextprotocol/client';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isRecord } from '../../integration.ts';

export type McpClient = Pick<Client, 'request' | 'callTool' | 'getServerCapabilities'> &
  Partial<Pick<Client, 'getProtocolEra' | 'setNotificationHandler' | 'listen'>>;

interface Page {
  tools: unknown[];
  nextCursor: string | undefined;
}

const MOST_PAGES = 100;

const page: StandardSchemaV1<unknown, Page> = {
  '~standard': {
    version: 1,
    vendor: 'agentchart',
    validate: (value) =>
      isRecord(value) && Array.isArray(value.tools)
        ? {
            value: {
              tools: value.tools,
              nextCursor: typeof value.nextCursor === 'string' ? value.nextCursor : undefined,
            },
          }
        : { issues: [{ message: 'it has no list of tools' }] },
  },
};

/** The client's own `listTools` rejects a whole listing for one flawed tool, so the pages are asked for unchecked. */
export async function listTools(client: McpClient, signal: AbortSignal | undefined): Promise<unknown[]> {
  const capabilities = client.getServerCapabilities();
  if (!capabilities) throw new Error('The MCP client is not connected. Await client.connect() before mcpTools().');
  if (!capabilities.tools) return [];
  const pages: unknown[][] = [];
  let cursor: string | undefined;
  while (pages.length < MOST_PAGES) {
    const params = cursor === undefined ? {} : { cursor };
    const { tools, nextCursor } = await client.request({ method: 'tools/list', params }, page, { signal });
    // Some servers send their last page again and again, such as with an empty cursor. The client stops there too.
    const isRepeat =
      cursor !== undefined && nextCursor === cursor && JSON.stringify(tools) === JSON.stringify(pages.at(-1));
    if (isRepeat) return pages.flat();
    pages.push(tools);
    if (nextCursor === undefined) return pages.flat();
    cursor = nextCursor;
  }
  throw new Error(`The MCP server's list of tools did not end within ${MOST_PAGES} pages.`);
}
