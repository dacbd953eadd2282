/** @jsxImportSource preact */
import { signal, useSignal, useSignalEffect } from '@preact/signals';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { now } from './connection.ts';
import type { Figure } from './figures.ts';
import { DARK, lights } from './lighting.ts';
import { moment, session } from './session.ts';

/** Long enough to see a state that lasted an instant. */
const AFTERGLOW_MS = 1_200;
/** Labels are 9 px at this scale. A chart that needs less scrolls. */
const SMALLEST_FIT = 0.75;
const LARGEST_FIT = 1.2;
const ZOOM_STEP = 1.25;
const [SMALLEST, LARGEST] = [0.25, 3];

const isLarge = signal(false);

/** In the present, what has just happened glows. In the past, what has happened since the line before. */
function glowsSince(): number {
  const { at, row } = moment.value;
  if (row) return session.value.lines.findLast((line) => line.at < at)?.at ?? -Infinity;
  const hasNews = at === Infinity && now.peek() - session.value.end < AFTERGLOW_MS;
  return hasNews ? now.value - AFTERGLOW_MS : Infinity;
}

/** Gives the state to bring into sight: an active one, or else the last that was left. */
function light(frame: HTMLElement, { chart, picture }: Figure): SVGElement | undefined {
  const { active, visits, edges } = lights.value.get(chart) ?? DARK;
  const since = glowsSince();
  for (const node of frame.querySelectorAll<SVGElement>('[data-keys]')) {
    const keys = node.dataset.keys?.split(' ') ?? [];
    const visitedAt = Math.max(...keys.map((key) => visits.get(key) ?? -Infinity));
    node.classList.toggle(
      'active',
      keys.some((key) => active.has(key)),
    );
    node.classList.toggle('recent', visitedAt > since);
    node.classList.toggle('visited', visitedAt > -Infinity);
  }
  const [left] = edges.findLast((key) => picture.moves[key])?.split(':') ?? [];
  const states = [...frame.querySelectorAll<SVGElement>('.state.visited, .state.active')];
  return (
    states.findLast((state) => state.matches('.active')) ??
    states.find(({ dataset }) => dataset.keys === left) ??
    states.at(-1)
  );
}

/** One chart, lit for the moment, to zoom and to drag. */
export function Drawing({ figure, caption }: { figure: Figure; caption: VNode }): VNode {
  const frame = useRef<HTMLDivElement>(null);
  const room = useSignal({ width: 0, height: 0 });
  const chosen = useSignal<number | undefined>(undefined);
  const svg = figure.svg.value;
  const [, width = 1, height = 1] =
    (typeof svg === 'string' && /viewBox="0 0 (\d+) (\d+)"/.exec(svg)?.map(Number)) || [];
  const whole = Math.min(LARGEST_FIT, room.value.width / width, room.value.height / height);
  const scale = chosen.value ?? Math.max(SMALLEST_FIT, whole);
  const zoom = (by: number): void => void (chosen.value = Math.min(LARGEST, Math.max(SMALLEST, scale * by)));

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => {
      const { inlineSize = 0, blockSize = 0 } = entry?.borderBoxSize[0] ?? {};
      room.value = { width: inlineSize - 2, height: blockSize - 2 };
    });
    if (frame.current) observer.observe(frame.current, { box: 'border-box' });
    return () => observer.disconnect();
  }, []);

  const pointedAt = useRef('');
  useSignalEffect(() => {
    const drawn = figure.svg.value;
    if (!frame.current || typeof drawn !== 'string') return;
    const paper = frame.current.firstElementChild;
    // `drawSvg` escapes every name, and no text of a conversation is in a chart.
    if (paper && !paper.firstChild) paper.innerHTML = drawn;
    const state = light(frame.current, figure);
    const place = `${state?.dataset.keys} ${room.value.height}`;
    if (place !== pointedAt.current) state?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
    pointedAt.current = place;
  });

  function onWheel(event: WheelEvent): void {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400));
  }

  return (
    <>
      <div
        id={`chart-${figure.id}`}
        class="frame"
        role="tabpanel"
        aria-label={figure.picture.title}
        tabIndex={0}
        ref={frame}
        onWheel={onWheel}
        onPointerMove={({ buttons, movementX, movementY, currentTarget }) =>
          buttons === 1 && currentTarget.scrollBy(-movementX, -movementY)
        }
      >
        <div class="paper" style={{ width: `${Math.floor(width * scale)}px` }} />
        {typeof svg !== 'string' && (
          <p class="empty">{svg ? `It could not be laid out: ${svg.message}` : 'Laying it out…'}</p>
        )}
      </div>
      <div class="tools">
        {caption}
        <button aria-label="Zoom out" onClick={() => zoom(1 / ZOOM_STEP)}>
          −
        </button>
        <button title="Fit the whole chart" onClick={() => (chosen.value = chosen.value === whole ? undefined : whole)}>
          Fit
        </button>
        <button aria-label="Zoom in" onClick={() => zoom(ZOOM_STEP)}>
          +
        </button>
        <button
          aria-label="Give the chart the whole page"
          aria-pressed={isLarge.value}
          onClick={() => (isLarge.value = !isLarge.value)}
        >
          ⤢
        </button>
      </div>
    </>
  );
}
