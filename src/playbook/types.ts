import type { AnyStateMachine, ContextFrom, EventFromLogic, StateValue, StateValueFrom } from 'xstate';
import type { PlaybookInput, PlaybookState } from '../../machines/contract/playbook.ts';
import type { InferSchema } from '../tools/infer-schema.ts';
import type { JsonSchema } from '../tools/json-schema.ts';
import type { Tool, UnknownCall } from '../tools/tool.ts';

export interface ModelEventOptions {
  /** Tells the model when to send it. */
  description: string;
  /** The event's fields beside its `type`. Default: none. */
  inputSchema?: object | undefined;
  /** What to tell the API, for a Standard Schema whose library cannot write JSON Schema. */
  jsonSchema?: JsonSchema | undefined;
}

export type ModelEvents = Readonly<Record<string, ModelEventOptions>>;

export interface PlaybookOptions<TMachine extends AnyStateMachine, TModelEvents extends ModelEvents> {
  /** A pure machine: nested and parallel states, guards, `assign` and `always`. */
  machine: TMachine;
  /** The events that the model may send. Each is offered as a tool of that name while the state can take it. */
  modelEvents?: TModelEvents | undefined;
  /** Says where a session goes whose stored state the machine no longer has. What it leaves out stays as stored. */
  migrate?:
    | ((stored: PlaybookState) => Partial<PlaybookState<StateValue, NoInfer<ContextFrom<TMachine>>>> | undefined)
    | undefined;
}

/** What the compiler knows of a playbook. */
export interface PlaybookTypes {
  /** `true` where an agent is known to have one. */
  isSet: boolean;
  state: PlaybookState;
  hostEvent: PlaybookInput;
}

/** Without `setup`, XState knows no names of states. */
type ValueOf<TValue> = [TValue] extends [StateValue] ? TValue : StateValue;

export interface TypesOf<TMachine extends AnyStateMachine, TModelEvents> {
  isSet: true;
  state: PlaybookState<ValueOf<StateValueFrom<TMachine>>, ContextFrom<TMachine>>;
  hostEvent: Exclude<EventFromLogic<TMachine>, { type: `tool.${string}` | keyof TModelEvents }>;
}

type Described<TTool> =
  TTool extends Tool<never, never, infer TCall, infer TOutput>
    ? TCall & { output: TOutput }
    : TTool extends { run: unknown; name: infer TName extends string }
      ? { name: TName; input: unknown; output: unknown }
      : never;

type EventsOfCall<TCall> = TCall extends UnknownCall & { output: unknown }
  ?
      | { type: `tool.${TCall['name']}.start`; input: TCall['input'] }
      | { type: `tool.${TCall['name']}.done`; input: TCall['input']; output: TCall['output'] }
      | { type: `tool.${TCall['name']}.error`; input: TCall['input'] }
      | { type: `tool.${TCall['name']}.unknown`; input: TCall['input'] }
  : never;

type Payload<TEvent> = TEvent extends { inputSchema: infer TSchema } ? InferSchema<TSchema> : unknown;

type EventsOfModel<TModelEvents> = {
  [TType in keyof TModelEvents & string]: { type: TType } & Payload<TModelEvents[TType]>;
}[keyof TModelEvents & string];

/** The events of these tools' calls and of the model, for the `types` of a playbook's machine. */
export type PlaybookEvent<TTools extends readonly unknown[], TModelEvents extends ModelEvents = {}> =
  EventsOfCall<Described<TTools[number]>> | EventsOfModel<TModelEvents>;

/** The names of these tools, for `PlaybookMeta`. */
export type ToolName<TTools extends readonly unknown[]> = TTools[number] extends infer TTool
  ? TTool extends Tool<never, never, infer TCall>
    ? TCall['name']
    : TTool extends { name: infer TName extends string }
      ? TName
      : string
  : never;
