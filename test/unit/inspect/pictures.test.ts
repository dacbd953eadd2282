import { expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { pictureOf } from '../../../.ci/draw-charts/picture.ts';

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

const arrowsOf = ({ arrows }) => arrows.map(({ from, to, labels }) => `${from} > ${to}: ${labels.join(', ')}`);

it('merges parallel transitions, folds a child, and moves common transitions to footnotes', () => {
  const picture = pictureOf({ name: 'job', title: 'job', root, folded: [root.states.inner] });
  expect(arrowsOf(picture)).toEqual([
    'job.first > job.second: next, skip [maySkip]',
    'job.second > job.inner: [isDone]',
    'job.second > job.first: else',
    'job.inner > job.failed: after wait',
  ]);
  expect(picture.notes).toEqual(['* error → failed', 'Unless a state handles it: reset → first']);
  expect(picture.boxes.map(({ signs }) => signs)).toEqual(['*', '*', '*', '']);
});

it('shows where the arrows of a folded child lead', () => {
  const picture = pictureOf({ name: 'inner', title: 'inner', root: root.states.inner });
  expect(arrowsOf(picture)).toEqual(['job.inner.a > job.inner.b: next', 'job.inner.b > job.failed: after wait']);
  expect(picture.boxes.filter(({ isOutside }) => isOutside).map(({ key }) => key)).toEqual(['job.failed']);
});
