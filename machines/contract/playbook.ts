import type { StateValue } from 'xstate';
import type { TurnSettings } from './commands.ts';
import type { Failure } from './failure.ts';

/** Where a playbook is. This is what is stored, and not the events that led there. */
export interface PlaybookState<TValue = StateValue, TContext = unknown> {
  value: TValue;
  context: TContext;
  /** The ids of the states that each history state remembers, by its own id. */
  history?: Record<string, string[]>;
  /** The fields of the context that began with a value and are `undefined` now, which JSON cannot say. */
  unset?: string[];
}

export interface PlaybookInput {
  type: string;
  [field: string]: unknown;
}

/** The three sources of events, and the two ways in which the state changes without one. */
export type MoveCause = 'model' | 'tool' | 'host' | 'migration' | 'rewind';

export interface Move {
  state: PlaybookState;
  cause: MoveCause;
  /** The type of the event. */
  event?: string;
  toolUseId?: string;
}

/** What the active states ask of the agent. `tools` is absent if no state of the playbook names any. */
export interface Standing extends TurnSettings {
  state: PlaybookState;
  /** The model's events that the state can take. */
  moves: readonly string[];
  mayFinish: boolean;
  /** Why the stored state cannot be used. Nothing is allowed until it can. */
  problem?: string;
}

/** A playbook as the charts see it. Its methods are pure, and none throws. `undefined` stands for the initial state. */
export interface PlaybookRules {
  /** The names of the model's events. */
  readonly moves: readonly string[];
  standing(stored: PlaybookState | undefined): Standing;
  /**
   * `state` is the standing's own if nothing changes, even if a transition `isTaken`. `isRefused` is only for a model's
   * event or a call's start.
   */
  send(
    stored: PlaybookState | undefined,
    event: PlaybookInput,
  ): { state: PlaybookState; isTaken?: boolean; isRefused?: boolean; problem?: string };
  problemWithHostEvent(type: string): string | undefined;
}

/** What admitting a call needs to know about its tool. */
export interface Listing {
  /** The name under which the tool is offered, if that is not the call's. */
  listedAs?: string | undefined;
  /** Set if the call can move the playbook. A move is one of the model's own events. */
  forPlaybook?: { isMove: boolean; input: unknown };
}

/** Why a call may not start. With a `failure`, the run cannot go on either. */
export interface Bar {
  text: string;
  failure?: Failure;
}

/** A call whose start the playbook has been told of, and whose end it has not. */
export interface AdmittedCall {
  toolUseId: string;
  name: string;
  input: unknown;
  isRead: boolean;
}

/** What a call has to tell the playbook. An admitted call that ends with no signal has an unknown outcome. */
export type Signal =
  | { type: 'start'; call: AdmittedCall }
  | { type: 'done'; toolUseId: string; output: unknown }
  | { type: 'error'; toolUseId: string }
  | { type: 'move'; toolUseId: string; event: PlaybookInput };
