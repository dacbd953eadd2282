import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { PromptContent } from '../../machines/contract/commands.ts';
import { isRecord } from '../../machines/messages/messages.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import { defineTool, type InferSchema } from '../tools/define-tool.ts';
import type { JsonSchema } from '../tools/json-schema.ts';
import type { Tool } from '../tools/tool.ts';
import { type Agent, configOf } from '../agent/create-agent.ts';
import { runSubAgent } from './run.ts';

const DEFAULT_MAX_DEPTH = 3;

const TASK_SCHEMA = {
  type: 'object',
  properties: {
    prompt: {
      type: 'string',
      pattern: '\\S',
      description: 'The task, with all that is needed to do it. The agent sees nothing of this conversation.',
    },
  },
  required: ['prompt'],
  additionalProperties: false,
} as const;

export interface AgentToolOptions<TContext = unknown, TOutput = unknown, TSchema = undefined> {
  name: string;
  /** Tells the parent's model when to hand work over. */
  description: string;
  agent: Agent<TContext, TOutput>;
  /** Default: one string, `prompt`. */
  inputSchema?: TSchema | undefined;
  /** What to tell the API, for a Standard Schema whose library cannot write JSON Schema. */
  jsonSchema?: JsonSchema | undefined;
  /** Words the child's prompt. Default: the input's `prompt` or, with an `inputSchema`, the input as JSON. */
  prompt?(
    this: void,
    input: NoInfer<TSchema extends object ? InferSchema<TSchema> : { prompt: string }>,
    context: TContext,
  ): PromptContent;
  /** Lets the call run beside others. Default: false. */
  concurrent?: boolean | undefined;
  /** The model is shown the tool only once the API's tool search has found it. Default: false. */
  defer?: boolean | undefined;
  /** Waits for approvals count towards it. Default: none. */
  timeoutMs?: number | undefined;
  /** How many levels of sub-agents there may be below the host's own agent. Default: 3. */
  maxDepth?: number | undefined;
}

/** An agent as a tool of another. Each call runs it as a child actor, in a session of its own. */
export function agentTool<TContext, TOutput, const TSchema extends object | undefined = undefined>(
  options: AgentToolOptions<TContext, TOutput, TSchema>,
): Tool<TContext>;
export function agentTool(options: AgentToolOptions<unknown, unknown, StandardSchemaV1>): Tool {
  const { name, description, inputSchema, jsonSchema, concurrent, defer } = options;
  const { timeoutMs = Number.POSITIVE_INFINITY, maxDepth = DEFAULT_MAX_DEPTH } = options;
  const config = configOf(options.agent, `agent of tool "${name}"`);
  if (!Number.isInteger(maxDepth) || maxDepth < 1) {
    throw new ConfigurationError(`maxDepth of tool "${name}" must be a whole number from 1`);
  }
  const {
    prompt = (input): string => (!inputSchema && isRecord(input) ? String(input.prompt) : JSON.stringify(input)),
  } = options;
  const run: Tool['run'] = (input, call, link) =>
    runSubAgent({ config, maxDepth, prompt: prompt(input, call.context) }, call, link);
  // Like a write it waits for the stored reply, yet it runs again after a crash, when the child's journal takes over.
  const behaviour = { effect: 'idempotent', concurrent, timeoutMs, defer } as const;
  const schemas = { inputSchema: inputSchema ?? TASK_SCHEMA, jsonSchema };
  // `defineTool` keeps the link from a tool's `run`, so this one is put in afterwards.
  return { ...defineTool<object>({ name, description, ...schemas, ...behaviour, run: () => undefined }), run };
}
