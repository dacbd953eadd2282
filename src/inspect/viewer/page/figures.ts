import { computed, type ReadonlySignal, type Signal, signal } from '@preact/signals';
import type { ELK } from 'elkjs/lib/elk-api.js';
import type { Box, Picture } from '../charts/picture.ts';
import { drawSvg } from '../charts/svg.ts';
import { session } from './session.ts';

export interface Figure {
  id: string;
  /** Which light it takes: absent for the agent's own charts. */
  chart?: string;
  picture: Picture;
  svg: Signal<string | Error | undefined>;
}

/** The build lays these out, and puts them here. */
declare const OWN_CHARTS: { name: string; picture: Picture; svg: string }[];

const own = OWN_CHARTS.map(({ name, picture, svg }): Figure => ({ id: name, picture, svg: signal(svg) }));

const ELK_ADDRESS = '/elk.js';
let engine: Promise<ELK> | undefined;
const users = new WeakMap<Picture, Figure>();

function layOut(chart: string, picture: Picture): Figure {
  const svg = signal<string | Error>();
  engine ??= import(ELK_ADDRESS).then(({ default: Elk }) => new Elk());
  engine
    .then((elk) => drawSvg(elk, picture, 'brief'))
    .then(
      (drawn) => (svg.value = drawn),
      (error: Error) => (svg.value = error),
    );
  return { id: chart, chart, picture, svg };
}

export const figures: ReadonlySignal<Figure[]> = computed(() => {
  const theirs = session.value.charts.map(({ chart, picture }) => {
    const figure = users.get(picture) ?? layOut(chart, picture);
    users.set(picture, figure);
    return figure;
  });
  return [...theirs, ...own];
});

/** The names of the picture's innermost boxes that are active. */
export function activeNames(boxes: readonly Box[], active: ReadonlySet<string>): string[] {
  return boxes
    .filter(({ key, look }) => look !== 'outside' && active.has(key))
    .flatMap(({ name, children }) => {
      const inner = activeNames(children, active);
      return inner.length > 0 ? inner : name;
    });
}
