import type { AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { edgeKey, nameOf, stateKey } from '../../src/inspect/names.ts';

export interface Subject {
  name: string;
  title: string;
  root: AnyStateNode;
  /** States that have a picture of their own, and are one box in this one. */
  folded?: AnyStateNode[];
}

export interface Box {
  key: string;
  node: AnyStateNode;
  /** A state beyond this picture, which an arrow leads to. */
  isOutside: boolean;
  isFolded: boolean;
  /** The signs of the footnotes that apply to it. */
  signs: string;
  children: Box[];
}

export interface Arrow {
  from: string;
  to: string;
  /** It leads to a state that is declared earlier. */
  leadsBack: boolean;
  labels: string[];
  keys: string[];
}

export interface Picture {
  boxes: Box[];
  arrows: Arrow[];
  notes: string[];
}

interface Move {
  from: AnyStateNode;
  to: AnyStateNode;
  trigger: string;
  label: string;
  key: string;
}

/** So many states leave on these that their arrows would hide the rest. */
const COMMON_TRIGGERS = ['error', 'cancel', 'close', 'configure [waitsForTools]', 'after closeWait'];
const COMMON_FROM = 3;
const SIGNS = '*†‡§';
const MAX_LABELS = 4;

const isWithin = (node: AnyStateNode | undefined, ancestor: AnyStateNode | undefined): boolean =>
  node !== undefined && (node === ancestor || isWithin(node.parent, ancestor));

const withDescendants = (node: AnyStateNode): AnyStateNode[] => [
  node,
  ...Object.values(node.states).flatMap(withDescendants),
];

const unique = <T>(items: T[]): T[] => [...new Set(items)];

const groups = <T>(items: T[], keyOf: (item: T) => string): [T, ...T[]][] =>
  [...Map.groupBy(items, keyOf).values()] as [T, ...T[]][];

function triggerOf(transition: AnyTransitionDefinition): string {
  if ('delay' in transition) return `after ${String(transition.delay)}`;
  return /^xstate\.(done|error)\./.exec(transition.eventType)?.[1] ?? transition.eventType;
}

function guardOf({ guard }: AnyTransitionDefinition): string {
  if (!guard) return '';
  const detail = typeof guard === 'object' && typeof guard.params === 'string' ? ` ${guard.params}` : '';
  return `[${nameOf(guard)}${detail}]`;
}

function movesOf({ root, folded = [] }: Subject): Move[] {
  const shown = (node: AnyStateNode): AnyStateNode => folded.find((box) => isWithin(node, box)) ?? node;
  return withDescendants(root).flatMap((source) =>
    [...[...source.transitions.values()].flat(), ...(source.always ?? [])].flatMap((transition) =>
      (transition.target ?? [])
        .filter((target) => !folded.some((box) => isWithin(source, box) && isWithin(target, box)))
        .map((target) => {
          const trigger = triggerOf(transition);
          const label = `${trigger} ${guardOf(transition)}`.trim() || 'else';
          return { from: shown(source), to: shown(target), trigger, label, key: edgeKey(source, target) };
        }),
    ),
  );
}

/** Parallel transitions share an arrow. When they are many, it names only their events. */
function arrowFor(moves: [Move, ...Move[]], root: AnyStateNode): Arrow {
  const [{ from, to }] = moves;
  const labels = unique(moves.map(({ label }) => label));
  const triggers = unique(moves.map(({ trigger, label }) => trigger || label));
  const eventless = moves.every(({ trigger }) => trigger === '');
  return {
    from: stateKey(from),
    to: stateKey(to),
    leadsBack: isWithin(to, root) && to.order < from.order,
    labels: labels.length > MAX_LABELS && !eventless ? [triggers.join(', ')] : labels,
    keys: unique(moves.map(({ key }) => key)),
  };
}

/** What to draw: the states, and each transition that has a target, as an arrow or in a footnote. */
export function pictureOf(subject: Subject): Picture {
  const { root, folded = [] } = subject;
  const all = movesOf(subject);
  const fromRoot = all.filter(({ from }) => from === root);
  const common = groups(
    all.filter(({ from, label }) => from !== root && COMMON_TRIGGERS.includes(label)),
    ({ label, to }) => `${label} ${stateKey(to)}`,
  ).filter((moves) => unique(moves.map(({ from }) => from)).length >= COMMON_FROM);
  const drawn = all.filter((move) => !fromRoot.includes(move) && !common.flat().includes(move));

  const boxFor = (node: AnyStateNode): Box => {
    const isOutside = !isWithin(node, root);
    const signs = common.map((moves, at) => (moves.some(({ from }) => from === node) ? SIGNS[at] : '')).join('');
    const children = isOutside || folded.includes(node) ? [] : Object.values(node.states).map(boxFor);
    return { key: stateKey(node), node, isOutside, isFolded: folded.includes(node), signs, children };
  };
  const outside = unique(drawn.map(({ to }) => to).filter((node) => !isWithin(node, root)));
  return {
    boxes: [...Object.values(root.states), ...outside].map(boxFor),
    arrows: groups(drawn, ({ from, to }) => edgeKey(from, to)).map((moves) => arrowFor(moves, root)),
    notes: [
      ...common.map(([{ label, to }], at) => `${SIGNS[at]} ${label} → ${to.key}`),
      ...groups(fromRoot, ({ to }) => stateKey(to)).map(
        (moves) => `Unless a state handles it: ${arrowFor(moves, root).labels.join(', ')} → ${moves[0].to.key}`,
      ),
    ],
  };
}
