/** @jsxImportSource preact */
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';

export interface Viewport {
  width: number;
  /** The items in sight, from `first` up to `end`. */
  first: number;
  end: number;
}

interface Props<T> {
  id: string;
  label: string;
  items: readonly T[];
  heightOf: (item: T, width: number) => number;
  /** The item to bring into sight when it changes. With none, the list follows its end until the reader scrolls up. */
  focus: T | undefined;
  /** Whenever it changes, the list follows its end again. */
  subject: unknown;
  empty: string;
  heading?: (viewport: Viewport) => ComponentChildren;
  children: (item: T, place: { top: number; height: number }, viewport: Viewport) => ComponentChildren;
}

const SPARE_PX = 200;
const NEAR_END_PX = 8;

/** Draws only the items in sight, so that its cost does not grow with a session. */
export function LongList<T extends { id: number }>(props: Props<T>): VNode {
  const { id, label, items, heightOf, focus, subject, empty, heading, children } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const place = useRef({ follows: true, top: 0 }).current;
  const [{ top, width, height }, setBox] = useState({ top: 0, width: 0, height: 0 });
  const tops = useMemo(() => {
    let sum = 0;
    // Nothing is drawn before the list has been measured.
    return width === 0 ? [] : [0, ...items.map((item) => (sum += heightOf(item, width)))];
  }, [items, width]);
  const topOf = (at: number): number => tops[at] ?? 0;
  const indexAt = (y: number): number =>
    Math.max(
      0,
      Math.min(
        items.length - 1,
        tops.findLastIndex((edge) => edge <= y),
      ),
    );

  function measure(): void {
    const { scrollTop = 0, clientWidth = 0, clientHeight = 0 } = scroller.current ?? {};
    place.top = scrollTop;
    setBox((box) =>
      box.top === scrollTop && box.width === clientWidth && box.height === clientHeight
        ? box
        : { top: scrollTop, width: clientWidth, height: clientHeight },
    );
  }

  // Only a move upwards stops the following. A smaller window also puts the end out of sight.
  function onScroll({
    currentTarget: { scrollTop, scrollHeight, clientHeight },
  }: {
    currentTarget: HTMLElement;
  }): void {
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) place.follows = true;
    else if (scrollTop < place.top) place.follows = false;
    measure();
  }

  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    place.follows = focus === undefined;
  }, [focus?.id, subject]);

  useLayoutEffect(() => {
    const at = items.findIndex((item) => item.id === focus?.id);
    const now = scroller.current?.scrollTop ?? 0;
    if (at >= 0 && (topOf(at) < now || topOf(at + 1) > now + height))
      scroller.current?.scrollTo(0, topOf(at) - height / 3);
    measure();
  }, [focus?.id, subject, width, height]);

  useLayoutEffect(() => {
    if (!place.follows || focus) return;
    scroller.current?.scrollTo(0, topOf(items.length));
    measure();
  }, [tops, height, focus?.id, subject]);

  const viewport = { width, first: indexAt(top), end: indexAt(top + height) + 1 };
  const start = indexAt(top - SPARE_PX);
  return (
    <>
      {heading?.(viewport)}
      <div id={id} class="list" ref={scroller} onScroll={onScroll} tabIndex={0} role="region" aria-label={label}>
        {items.length === 0 && <p class="empty">{empty}</p>}
        <ol style={{ height: `${topOf(items.length)}px` }}>
          {items.slice(start, indexAt(top + height + SPARE_PX) + 1).map((item, offset) => {
            const at = start + offset;
            return children(item, { top: topOf(at), height: topOf(at + 1) - topOf(at) }, viewport);
          })}
        </ol>
      </div>
    </>
  );
}

export const placed = ({ top, height }: { top: number; height: number }): Record<string, string> => ({
  top: `${top}px`,
  height: `${height}px`,
});

export const classes = (always: string, when: Record<string, unknown>): string =>
  [always, ...Object.keys(when).filter((name) => when[name])].join(' ');
