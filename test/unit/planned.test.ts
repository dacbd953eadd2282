import { expect, it, vi } from 'vitest';
import { createActor, createMachine, emit, enqueueActions, raise } from 'xstate';
import { planned } from '../../machines/contract/planned.ts';
import { shortLived } from '../../src/agent/short-lived.ts';

const next = ({ context, event }) => ({ ...context, count: context.count + event.by });
const effects = ({ event }) => [emit({ type: 'added', by: event.by }), raise({ type: 'check' })];

const chartWith = (add) =>
  createMachine({
    context: { count: 0 },
    initial: 'low',
    on: { add: { actions: [add, emit(({ context }) => ({ type: 'total', count: context.count }))] } },
    states: {
      low: { tags: 'room', on: { check: { guard: ({ context }) => context.count > 2, target: 'high' } } },
      high: {},
    },
  });

function everythingSeen(chart) {
  const seen = [];
  const inspect = ({ type, event, action }) => seen.push([type, event?.type ?? action?.type]);
  const actor = createActor(chart, { inspect });
  actor.on('*', (event) => seen.push(event));
  actor.subscribe((now) => seen.push([now.value, now.context, now.hasTag('room'), now.can({ type: 'check' })]));
  actor.start();
  for (const by of [1, 0, 2, 1]) actor.send({ type: 'add', by });
  return seen;
}

const own = chartWith(planned((args) => ({ context: next(args), actions: effects(args) })));

it("shows a host and an inspector what XState's own enqueueActions does", () => {
  const stock = enqueueActions((args) => {
    args.enqueue.assign(next(args));
    for (const action of effects(args)) args.enqueue(action);
  });
  const expected = everythingSeen(chartWith(stock));
  expect(expected).toContainEqual(['high', { count: 3 }, false, false]);
  expect(everythingSeen(shortLived(own))).toEqual(expected);
});

it('leaves earlier snapshots as they were, and keeps the snapshot when nothing changes', () => {
  const actor = createActor(shortLived(own)).start();
  const first = actor.getSnapshot();
  actor.send({ type: 'add', by: 0 });
  expect(actor.getSnapshot()).toBe(first);
  actor.send({ type: 'add', by: 1 });
  expect([first.context, actor.getSnapshot().context]).toEqual([{ count: 0 }, { count: 1 }]);
});

it("keeps XState from swapping the actor's executor for one that lists the actions", () => {
  const swapsIn = (chart) => {
    const actor = createActor(chart).start();
    const scope = actor._actorScope;
    const { actionExecutor } = scope;
    const set = vi.fn();
    Object.defineProperty(scope, 'actionExecutor', { get: () => actionExecutor, set });
    actor.send({ type: 'add', by: 1 });
    return set.mock.calls.length;
  };
  expect(swapsIn(own)).toBeGreaterThan(0);
  expect(swapsIn(shortLived(own))).toBe(0);
});
