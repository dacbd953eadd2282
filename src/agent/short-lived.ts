import type { AnyActorScope, AnyStateMachine } from 'xstate';

/**
 * An actor's scope whose executor cannot be replaced. For each microstep XState swaps in one that lists the actions for
 * `getMicrosteps`. V8 allocates that closure as long-lived, so the list would keep every context, event and child actor
 * until a full collection. A running actor never reads the list.
 */
class UnrecordedScope implements AnyActorScope {
  readonly self: AnyActorScope['self'];
  readonly id: string;
  readonly sessionId: string;
  readonly logger: AnyActorScope['logger'];
  readonly defer: AnyActorScope['defer'];
  readonly emit: AnyActorScope['emit'];
  readonly system: AnyActorScope['system'];
  readonly stopChild: AnyActorScope['stopChild'];
  readonly #execute: AnyActorScope['actionExecutor'];

  constructor(scope: AnyActorScope) {
    this.self = scope.self;
    this.id = scope.id;
    this.sessionId = scope.sessionId;
    this.logger = scope.logger;
    this.defer = scope.defer;
    this.emit = scope.emit;
    this.system = scope.system;
    this.stopChild = scope.stopChild;
    this.#execute = scope.actionExecutor;
  }

  get actionExecutor(): AnyActorScope['actionExecutor'] {
    return this.#execute;
  }

  set actionExecutor(_: AnyActorScope['actionExecutor']) {}
}

/** The same chart, whose steps leave garbage that is cheap to collect. */
export function shortLived<TChart extends AnyStateMachine>(chart: TChart): TChart {
  const own: Pick<AnyStateMachine, 'getInitialSnapshot' | 'transition'> = {
    getInitialSnapshot: (scope, input) => chart.getInitialSnapshot(new UnrecordedScope(scope), input),
    transition: (snapshot, event, scope) => chart.transition(snapshot, event, new UnrecordedScope(scope)),
  };
  return Object.assign(Object.create(chart), own);
}
