import { expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { SUBJECTS } from '../../../.ci/draw-charts/files.ts';
import { pictureOf } from '../../../src/inspect/viewer/charts/picture.ts';
import { STATE_AT_LINE, STATE_OF_ASIDE, STATES_DURING } from '../../../src/inspect/viewer/page/activities.ts';

const fails = { invoke: { src: 'work', onError: 'failed' } };

const { root } = createMachine({
  id: 'job',
  initial: 'first',
  on: { reset: '.first' },
  states: {
    first: { ...fails, on: { next: 'second', skip: { guard: 'maySkip', target: 'second' }, noted: {} } },
    second: { ...fails, always: [{ guard: 'isDone', target: 'inner' }, { target: 'first' }] },
    inner: { ...fails, initial: 'a', states: { a: { on: { next: 'b' } }, b: { after: { wait: '#job.failed' } } } },
    failed: {},
  },
});

const arrowsOf = ({ arrows }) =>
  arrows.map(({ from, to, labels }) => `${from} > ${to}: ${labels.map(({ text }) => text).join(', ')}`);

it('merges parallel transitions, folds a child, and moves common transitions to footnotes', () => {
  const picture = pictureOf({ title: 'job', root, folded: [root.states.inner] });
  expect(arrowsOf(picture)).toEqual([
    'job.first > job.second: next, skip [maySkip]',
    'job.second > job.inner: [isDone]',
    'job.second > job.first: else',
    'job.inner > job.failed: after wait',
  ]);
  expect(picture.notes.map(({ text }) => text)).toEqual([
    '* error → failed',
    'Unless a state handles it: reset → first',
  ]);
  expect(picture.boxes.map(({ signs }) => signs)).toEqual(['*', '*', '*', '']);
});

it('shows where the arrows of a folded child lead', () => {
  const picture = pictureOf({ title: 'inner', root: root.states.inner });
  expect(arrowsOf(picture)).toEqual(['job.inner.a > job.inner.b: next', 'job.inner.b > job.failed: after wait']);
  expect(picture.boxes.filter(({ look }) => look === 'outside').map(({ key }) => key)).toEqual(['job.failed']);
});

it('gives each transition a key of its own, though another has the same source and target', () => {
  const [{ labels }] = pictureOf({ title: 'job', root }).arrows;
  expect(new Set(labels.flatMap(({ keys }) => keys)).size).toBe(2);
});

it('infers for a stored session only states that the charts have', () => {
  const keysOf = (boxes) => boxes.flatMap(({ key, children }) => [key, ...keysOf(children)]);
  const drawn = SUBJECTS.flatMap((subject) => keysOf(pictureOf(subject).boxes));
  const inferred = [STATES_DURING, STATE_OF_ASIDE, STATE_AT_LINE].flatMap(Object.values).flat();
  expect(inferred.filter((key) => !drawn.includes(key))).toEqual([]);
});
