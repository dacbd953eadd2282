import type { BetaTool } from '@anthropic-ai/sdk/resources/beta';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { AnyActorRef } from 'xstate';
import { plainCopy } from '../../machines/messages/messages.ts';
import { ConfigurationError } from './configuration-error.ts';
import type { InferSchema } from './infer-schema.ts';
import { toInputSchema } from './input-schema.ts';
import type { JsonSchema } from './json-schema.ts';
import type { HostLogic } from './hook.ts';
import { isLogic, runLogic } from './host-code.ts';
import { parseSchema, valueParser } from './schema.ts';
import type { Tool, ToolBehaviour, ToolContext } from './tool.ts';

export type { InferSchema };

type ToolRun<TInput, TContext, TState, TReturn> = {
  run(input: TInput, context: ToolContext<TContext, TState>): TReturn;
}['run'];

/** What a playbook gets as a call's `output`. */
type ToolOutput<TReturn, TSchema> = undefined extends TSchema ? Exclude<Awaited<TReturn>, Error> : InferSchema<TSchema>;

export interface ToolOptions<
  TSchema,
  TContext,
  TState = unknown,
  TName extends string = string,
  TReturn = unknown,
  TOutputSchema extends object | undefined = object | undefined,
> extends ToolBehaviour<InferSchema<TSchema>> {
  name: TName;
  description?: string | undefined;
  /** A Standard Schema or a JSON Schema. Either way, input is validated. */
  inputSchema: TSchema;
  /** What to tell the API, for a Standard Schema whose library cannot write JSON Schema. */
  jsonSchema?: JsonSchema | undefined;
  /** More fields of the API's tool definition, such as `strict` or `eager_input_streaming`. */
  params?: Omit<BetaTool, 'name' | 'description' | 'input_schema'> | undefined;
  /** Returns text, content blocks or JSON. A throw becomes an error result. With `host`, `respond` answers the call. */
  run:
    | ToolRun<InferSchema<TSchema>, TContext, TState, TReturn>
    | HostLogic<NoInfer<InferSchema<TSchema>>, TReturn>
    | 'host';
  /** For `run: 'host'`: what `respond` must give as its `output`. */
  outputSchema?: TOutputSchema | undefined;
  /** The model is told at once that the call runs, and gets its outcome before a later request. */
  background?: boolean | undefined;
  /** Called when the actor ends, if a `tools` factory made this tool. */
  close?(): unknown;
}

const EFFECTS: unknown[] = ['read', 'idempotent', 'write'];

export const isEffect = (value: unknown): value is 'read' | 'idempotent' | 'write' => EFFECTS.includes(value);

/** Returns the fields of `ToolBehaviour`, and no others. */
export function checkBehaviour(tool: ToolBehaviour<unknown> & { run: unknown }, name: unknown): ToolBehaviour<unknown> {
  const { effect, concurrent, cancelsSiblings, timeoutMs, polls, defer, run } = tool;
  if (typeof name !== 'string' || !/^[\w-]{1,64}$/.test(name)) {
    throw new ConfigurationError(
      `A tool's name must be 1 to 64 letters, digits, "_" or "-", and ${JSON.stringify(name)} is not`,
    );
  }
  const field = (key: string): string => `${key} of tool "${name}"`;
  if (typeof run !== 'function') throw new ConfigurationError(`${field('run')} must be a function`);
  if (effect !== undefined && typeof effect !== 'function' && !isEffect(effect)) {
    throw new ConfigurationError(`${field('effect')} must be read, idempotent, write or a function`);
  }
  if (timeoutMs !== undefined && !(timeoutMs > 0))
    throw new ConfigurationError(`${field('timeoutMs')} must be above 0`);
  const flags = { concurrent, cancelsSiblings, polls, defer };
  for (const [key, flag] of Object.entries(flags)) {
    if (flag !== undefined && typeof flag !== 'boolean')
      throw new ConfigurationError(`${field(key)} must be true or false`);
  }
  return { effect, timeoutMs, ...flags };
}

const toolContexts = new WeakMap<object, ToolContext>();

/** For actor logic that is a tool's `run`: what a function would get beside its input. `self` is that actor. */
export function getToolContext<TContext = unknown, TState = unknown>(self: object): ToolContext<TContext, TState>;
export function getToolContext(self: object): ToolContext {
  const context = toolContexts.get(self);
  if (!context)
    throw new TypeError('getToolContext takes the `self` of an actor that runs a tool, once it has started.');
  return context;
}

function runnerOf(
  options: Pick<ToolOptions<StandardSchemaV1, unknown>, 'name' | 'run' | 'outputSchema' | 'background'>,
): Pick<Tool, 'run' | 'answeredBy' | 'parseOutput'> {
  const { name, run, outputSchema, background = false } = options;
  if (typeof background !== 'boolean')
    throw new ConfigurationError(`background of tool "${name}" must be true or false`);
  if (run === 'host') {
    if (background) throw new ConfigurationError(`background of tool "${name}" cannot go with run: 'host'`);
    const parseOutput = outputSchema && valueParser(outputSchema, `Tool "${name}": outputSchema`);
    return {
      answeredBy: 'host',
      parseOutput,
      run(_input, _context, { response }) {
        if (!response?.approved) throw new Error(response?.message);
        return parseOutput ? parseOutput(response.output) : response.output;
      },
    };
  }
  if (outputSchema) throw new ConfigurationError(`outputSchema of tool "${name}" needs run: 'host'`);
  const answeredBy = background ? 'background' : undefined;
  if (typeof run === 'function') return { answeredBy, run: (input, context) => run.call(options, input, context) };
  if (!isLogic(run)) throw new ConfigurationError(`run of tool "${name}" must be a function, actor logic or 'host'`);
  return {
    answeredBy,
    run(input, context, link) {
      const watch = (actor: AnyActorRef): void => {
        toolContexts.set(actor, context);
        actor.on('*', context.progress);
      };
      return runLogic(run, { id: name, input, signal: context.signal, watch }, link);
    },
  };
}

export function defineTool<
  const TSchema extends object,
  TContext = unknown,
  TState = unknown,
  const TName extends string = string,
  TReturn = unknown,
  const TOutputSchema extends object | undefined = object | undefined,
>(
  options: ToolOptions<TSchema, TContext, TState, TName, TReturn, TOutputSchema>,
): Tool<
  TContext,
  NoInfer<TState>,
  { name: TName; input: InferSchema<TSchema> },
  NoInfer<ToolOutput<TReturn, TOutputSchema>>
>;
export function defineTool(
  options: Omit<ToolOptions<StandardSchemaV1, unknown>, 'inputSchema'> & { inputSchema: unknown },
): Tool {
  const { name, description, params } = options;
  const runner = runnerOf(options);
  const behaviour = checkBehaviour({ ...options, run: runner.run }, name);
  const field = `Tool "${name}": inputSchema`;
  const { json, parse } = parseSchema(options.inputSchema, field, options.jsonSchema);
  return {
    name,
    definition: {
      ...plainCopy({ name, description, ...params }),
      input_schema: toInputSchema(json, field, params?.strict),
    },
    ...behaviour,
    parse,
    ...runner,
    close: options.close?.bind(options),
  };
}
