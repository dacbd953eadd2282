import type { Tool, UnknownCall } from './tool.ts';

type ToolOf<TTools> = TTools extends readonly (infer TTool)[] ? TTool : never;

type OwnCall<TTool> =
  TTool extends Tool<never, never, infer TCall> ? TCall : TTool extends { run: unknown } ? UnknownCall : never;

/** `configure` can bring other tools, so any name may be tested for. Their `input` must not widen that of the known ones. */
interface LaterCall {
  name: string;
  input: never;
}

type OpenedUp<TCall extends UnknownCall> = [TCall] extends [never]
  ? UnknownCall
  : string extends TCall['name']
    ? UnknownCall
    : TCall | LaterCall;

/** The calls that a policy sees. One tool whose name is not known to the compiler makes every `input` unknown. */
export type CallOf<TTools> = OpenedUp<OwnCall<ToolOf<TTools>>>;

type Need<TTool> =
  TTool extends Tool<never, infer TState> ? ([TState] extends [never] ? never : (state: TState) => void) : never;

/** All that the tools declare of the state, through `ToolContext`. */
export type NeededState<TTools> = Need<ToolOf<TTools>> extends (state: infer TAll) => void ? TAll : unknown;

/** An initial `[]` says nothing of what the list will hold. */
type Widened<T> = T extends readonly never[] ? unknown[] : T extends object ? { [K in keyof T]: Widened<T[K]> } : T;

type Merged<TNeeded, TInitial> = unknown extends TNeeded
  ? Widened<TInitial>
  : keyof TInitial extends keyof TNeeded
    ? TNeeded
    : TNeeded & Widened<Omit<TInitial, keyof TNeeded>>;

/** What the tools declare and, for the rest, the type of the initial value. */
export type StateOf<TInitial, TTools> = Merged<NeededState<TTools>, TInitial>;
