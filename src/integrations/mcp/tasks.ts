import {
  type CallToolRequestOptions,
  type CallToolRequestParams,
  type CallToolResult,
  Client,
  isCallToolResult,
} from '@modelcontextprotocol/client';
import { type DetailedTask, TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import type { ToolContext } from '../../index.ts';
import { describeError } from '../../integration.ts';
import type { McpClient } from './listing.ts';

type Context = Pick<ToolContext, 'signal' | 'progress'>;

/** A client does not hand out the extension that its host gave it, so this one makes the same requests through it. */
class Tasks extends TasksClientExtension {
  readonly #client: Client;

  constructor(client: Client) {
    super();
    this.#client = client;
  }

  override get client(): Client {
    return this.#client;
  }
}

async function follow(tasks: Tasks, taskId: string, { signal, progress }: Context): Promise<CallToolResult> {
  let said: string | undefined;
  const onUpdate = ({ status, statusMessage }: DetailedTask): void => {
    if (status === 'input_required') throw new Error('it asks for input, which a tool call cannot give');
    if (statusMessage && statusMessage !== said) progress({ taskId, status, message: statusMessage });
    said = statusMessage;
  };
  const task = await tasks.waitFor(taskId, { signal, onUpdate }).catch((error) => {
    // The call has failed already, whatever the server makes of this.
    tasks.cancel(taskId).catch(() => {});
    throw new Error(
      `The server's task was given up (${describeError(error)}). It was told to stop, but may still take effect. Check what it changed before you repeat it.`,
    );
  });
  if (task.status === 'failed') throw new Error(`The server's task failed: ${describeError(task.error.message)}`);
  if (task.status === 'cancelled') throw new Error('The server cancelled the task. It may have partly taken effect.');
  const result = { content: [], ...task.result };
  if (isCallToolResult(result)) return result;
  throw new Error("The server's task was completed, but its result cannot be read.");
}

/** The result of a call that the server may answer with a task. */
export async function callAsTask(
  client: McpClient,
  params: CallToolRequestParams,
  options: CallToolRequestOptions,
  context: Context,
): Promise<CallToolResult> {
  if (!(client instanceof Client)) return client.callTool(params, options);
  const tasks = new Tasks(client);
  const outcome = await tasks.callTool(params, options);
  return outcome.kind === 'result' ? outcome.result : follow(tasks, outcome.task.taskId, context);
}
