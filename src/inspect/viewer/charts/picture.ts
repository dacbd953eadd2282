import type { AnyStateNode, AnyTransitionDefinition } from 'xstate';
import type { PlaybookMeta } from '../../../index.ts';
import { nameOf } from '../../names.ts';
import { edgeKey, stateKey, transitionsOf } from './keys.ts';

export interface Subject {
  title: string;
  root: AnyStateNode;
  /** States that have a picture of their own, and are one box in this one. */
  folded?: AnyStateNode[];
  /** Its states' `meta` is then known to hold tools and instructions. That of any other machine stays out. */
  isPlaybook?: boolean;
}

export interface Box {
  key: string;
  name: string;
  description: string | undefined;
  /** What it invokes. */
  effects: string[];
  /** For a playbook's state: what it lets the model call. */
  tools: string[];
  /** `outside` is a state beyond this picture, which an arrow leads to. `passing` is left at once. */
  look: 'state' | 'state passing' | 'group' | 'group region' | 'outside';
  isInitial: boolean;
  isFinal: boolean;
  isFolded: boolean;
  /** The signs of the footnotes that apply to it. */
  signs: string;
  children: Box[];
}

/** Words on an arrow or in a footnote, and the transitions that they stand for. */
export interface Label {
  text: string;
  keys: string[];
}

export interface Arrow {
  from: string;
  to: string;
  /** It leads to a state that is declared earlier. */
  leadsBack: boolean;
  labels: Label[];
}

/** Plain data, so that a page can lay it out. */
export interface Picture {
  title: string;
  boxes: Box[];
  arrows: Arrow[];
  notes: Label[];
  /** Each transition in words, by its key. */
  moves: Record<string, string>;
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
    transitionsOf(source).flatMap((transition) =>
      (transition.target ?? [])
        .filter((target) => !folded.some((box) => isWithin(source, box) && isWithin(target, box)))
        .map((target) => {
          const trigger = triggerOf(transition);
          const label = `${trigger} ${guardOf(transition)}`.trim() || 'else';
          return { from: shown(source), to: shown(target), trigger, label, key: edgeKey(transition) };
        }),
    ),
  );
}

const labelFor = (text: string, moves: Move[]): Label => ({ text, keys: unique(moves.map(({ key }) => key)) });

/** Parallel transitions share an arrow. When they are many, it names only their events. */
function labelsFor(moves: Move[]): Label[] {
  const by = (textOf: (move: Move) => string): Label[] =>
    groups(moves, textOf).map((alike) => labelFor(textOf(alike[0]), alike));
  const labels = by(({ label }) => label);
  return labels.length > MAX_LABELS ? by(({ trigger, label }) => trigger || label) : labels;
}

function arrowFor(moves: [Move, ...Move[]], root: AnyStateNode): Arrow {
  const [{ from, to }] = moves;
  const leadsBack = isWithin(to, root) && to.order < from.order;
  return { from: stateKey(from), to: stateKey(to), leadsBack, labels: labelsFor(moves) };
}

function lookOf(node: AnyStateNode, children: Box[]): Box['look'] {
  if (children.length > 0) return node.parent?.type === 'parallel' ? 'group region' : 'group';
  return node.always?.some(({ guard }) => !guard) ? 'state passing' : 'state';
}

/** What to draw: the states, and each transition that has a target, as an arrow or in a footnote. */
export function pictureOf(subject: Subject): Picture {
  const { title, root, folded = [], isPlaybook } = subject;
  const all = movesOf(subject);
  const fromRoot = all.filter(({ from }) => from === root);
  const common = groups(
    all.filter(({ from, label }) => from !== root && COMMON_TRIGGERS.includes(label)),
    ({ label, to }) => `${label} ${stateKey(to)}`,
  )
    .filter((moves) => unique(moves.map(({ from }) => from)).length >= COMMON_FROM)
    .slice(0, SIGNS.length);
  const drawn = all.filter((move) => !fromRoot.includes(move) && !common.flat().includes(move));

  const boxFor = (node: AnyStateNode): Box => {
    const isOutside = node === root || !isWithin(node, root);
    const children = isOutside || folded.includes(node) ? [] : Object.values(node.states).map(boxFor);
    const { tools = [], instructions }: PlaybookMeta = (isPlaybook && node.meta) || {};
    return {
      key: stateKey(node),
      name: node.key,
      description: node.description ?? instructions,
      tools: [...tools],
      effects: node.invoke.map(({ src }) => `invoke ${nameOf(src)}`),
      look: isOutside ? 'outside' : lookOf(node, children),
      isInitial: !isOutside && node.parent?.type === 'compound' && node.parent.initial.target.includes(node),
      isFinal: node.type === 'final',
      isFolded: folded.includes(node),
      signs: common.map((moves, at) => (moves.some(({ from }) => from === node) ? SIGNS[at] : '')).join(''),
      children,
    };
  };
  const outside = unique(drawn.map(({ to }) => to).filter((node) => node === root || !isWithin(node, root)));
  return {
    title,
    boxes: [...Object.values(root.states), ...outside].map(boxFor),
    arrows: groups(drawn, ({ from, to }) => `${stateKey(from)} ${stateKey(to)}`).map((moves) => arrowFor(moves, root)),
    notes: [
      ...common.map((moves, at) => labelFor(`${SIGNS[at]} ${moves[0].label} → ${moves[0].to.key}`, moves)),
      ...groups(fromRoot, ({ to }) => stateKey(to)).map((moves) => {
        const texts = labelsFor(moves).map(({ text }) => text);
        return labelFor(`Unless a state handles it: ${texts.join(', ')} → ${moves[0].to.key}`, moves);
      }),
    ],
    moves: Object.fromEntries(all.map(({ key, from, label, to }) => [key, `${from.key} → ${to.key} on ${label}`])),
  };
}
