/** @jsxImportSource preact */
import { computed, signal, useSignalEffect } from '@preact/signals';
import type { VNode } from 'preact';
import { Drawing } from './drawing.tsx';
import { activeNames, type Figure, figures } from './figures.ts';
import { DARK, isInferred, type Light, lights } from './lighting.ts';
import { moment } from './session.ts';

const MOVES_IN_TITLE = 12;

const chosen = signal<string>();
const pickedKind = computed(() => moment.value.lane?.of);

/** Until the reader chooses, a machine of their own comes first. */
const shown = computed(() => {
  const withId = (wanted: string | undefined): Figure | undefined => figures.value.find(({ id }) => id === wanted);
  return withId(chosen.value) ?? figures.value.find(({ chart }) => chart) ?? withId('turn');
});

const lightOf = ({ chart }: Figure): Light => lights.value.get(chart) ?? DARK;

function moveAmongTabs(event: KeyboardEvent): void {
  const all = figures.value;
  const at = all.findIndex((figure) => figure === shown.value);
  const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % all.length, Home: 0, End: -1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  event.stopPropagation();
  chosen.value = all.at(to)?.id;
  document.getElementById(`tab-${chosen.value}`)?.focus();
}

function Tab({ figure }: { figure: Figure }): VNode {
  const isShown = figure === shown.value;
  const states = activeNames(figure.picture.boxes, lightOf(figure).active).join(', ');
  return (
    <button
      id={`tab-${figure.id}`}
      role="tab"
      class={states && 'lit'}
      title={states}
      aria-selected={isShown}
      tabIndex={isShown ? 0 : -1}
      onClick={() => (chosen.value = figure.id)}
    >
      {figure.picture.title}
    </button>
  );
}

function Caption({ figure }: { figure: Figure }): VNode {
  const { active, edges } = lightOf(figure);
  const moves = edges.flatMap((key) => figure.picture.moves[key] ?? []);
  const path = isInferred.value && !figure.chart ? 'Inferred: a journal holds no transitions' : moves.at(-1);
  return (
    <p id="caption" title={moves.slice(-MOVES_IN_TITLE).join('\n')}>
      <b>{activeNames(figure.picture.boxes, active).join(', ')}</b> <span>{path}</span>
    </p>
  );
}

export function Charts(): VNode {
  // Each of these two charts says little about the other's lanes.
  useSignalEffect(() => {
    const wanted = pickedKind.value === 'call' ? 'tool-call' : 'turn';
    if (pickedKind.value && ['turn', 'tool-call'].includes(shown.peek()?.id ?? '')) chosen.value = wanted;
  });
  const figure = shown.value;
  return (
    <section id="charts">
      <div id="tabs" role="tablist" aria-label="Charts" onKeyDown={moveAmongTabs}>
        {figures.value.map((each) => (
          <Tab key={each.id} figure={each} />
        ))}
      </div>
      {figure && <Drawing key={figure.svg} figure={figure} caption={<Caption figure={figure} />} />}
    </section>
  );
}
