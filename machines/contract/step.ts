import { assertEvent, type EventObject, enqueueActions, type ExtractEvent, type UnknownAction } from 'xstate';
import type { JournalEntry } from '../journal/entries.ts';
import type { AgentEvent } from './events.ts';
import type { Signal } from './playbook.ts';

/** What one action does, as data. A function fills it in, and XState carries it out. */
export interface Step<TContext> {
  /** A copy, whose fields are replaced and never changed in place. */
  readonly context: TContext;
  /** For the journal, and for the host. */
  readonly entries: JournalEntry[];
  readonly events: AgentEvent[];
  /** For the playbook, which takes them together with the entries. */
  signals?: Signal[];
  /** Whatever else follows, such as messages to other actors. */
  readonly actions: UnknownAction[];
}

type Action<TContext, TEvent, TParams> = (args: { context: TContext; event: TEvent }, params: TParams) => void;

interface StepActions<TContext, TEvent extends EventObject> {
  act<TParams = undefined>(
    this: void,
    fill: (step: Step<TContext>, params: TParams, event: TEvent) => void,
  ): Action<TContext, TEvent, TParams>;
  /** For an action that answers certain types of event. */
  actOn<TType extends TEvent['type']>(
    this: void,
    types: TType | TType[],
    fill: (step: Step<TContext>, event: ExtractEvent<TEvent, TType>) => void,
  ): Action<TContext, TEvent, undefined>;
}

function differs<T extends object>(next: T, before: T): boolean {
  for (const key in next) if (next[key] !== before[key]) return true;
  return false;
}

/** Makes a chart's actions from functions that fill in a step. `publish` says where its entries and events go. */
export function stepActions<TContext extends object, TEvent extends EventObject>(
  publish: (step: Step<TContext>) => UnknownAction[],
): StepActions<TContext, TEvent>;
export function stepActions(publish: (step: Step<object>) => UnknownAction[]): object {
  const act = (fill: (step: Step<object>, params: unknown, event: EventObject) => void): UnknownAction =>
    enqueueActions(({ context, event, enqueue }, params) => {
      const step: Step<object> = { context: { ...context }, entries: [], events: [], actions: [] };
      fill(step, params, event);
      if (differs(step.context, context)) enqueue.assign(() => step.context);
      for (const action of publish(step)) enqueue(action);
      for (const action of step.actions) enqueue(action);
    });
  const actOn = (types: string | string[], fill: (step: Step<object>, event: EventObject) => void): UnknownAction =>
    act((step, _, event) => {
      assertEvent(event, types);
      fill(step, event);
    });
  return { act, actOn };
}
