import type { ElkNode } from 'elkjs/lib/elk-api.js';
import { type Line, sizeOf, wrap } from './lettering.ts';
import type { Arrow, Box, Picture } from './picture.ts';

/** `full` has descriptions and effects, for the docs. `brief` has to fit the viewer on a laptop. */
export type Detail = 'full' | 'brief';

const TEXT_WIDTH = 175;

export function boxLines(box: Box, detail: Detail): Line[] {
  const { description = '', signs, look, isFolded, children } = box;
  const name: Line = { style: 'name', text: `${box.name}${signs && ` ${signs}`}` };
  if (look === 'outside') return [name];
  const folded: Line[] = isFolded ? [{ style: 'detail', text: 'has its own chart' }] : [];
  const tools = wrap(box.tools.join(', '), 'detail', TEXT_WIDTH);
  if (detail === 'brief') return [name, ...folded, ...tools];
  const effects = box.effects.map((text): Line => ({ style: 'detail', text }));
  const width = children.length > 0 ? TEXT_WIDTH * 0.8 : TEXT_WIDTH;
  return [name, ...folded, ...tools, ...effects, ...wrap(description, 'about', width)];
}

/** Each has a line of its own, so that the one that was taken can be lit alone. */
export const arrowLines = ({ labels }: Arrow): Line[] =>
  labels.map(({ text, keys }, at) => ({ style: 'label', text: at < labels.length - 1 ? `${text},` : text, keys }));

const spacing = (detail: Detail): Record<string, string> => ({
  'elk.spacing.nodeNode': detail === 'full' ? '16' : '12',
  'elk.spacing.edgeNode': detail === 'full' ? '12' : '8',
  'elk.spacing.edgeEdge': detail === 'full' ? '8' : '6',
  'elk.spacing.edgeLabel': '2',
  // Under 7, a label would cover part of an arrowhead.
  'elk.layered.spacing.nodeNodeBetweenLayers': detail === 'full' ? '14' : '7',
  'elk.layered.spacing.edgeNodeBetweenLayers': detail === 'full' ? '12' : '7',
  'elk.layered.spacing.edgeEdgeBetweenLayers': detail === 'full' ? '6' : '4',
  'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
});

/** By a group's key, the width that it gets beyond what its states need. */
type Room = ReadonlyMap<string, number>;

function nodeFor(box: Box, detail: Detail, room: Room): ElkNode {
  const { width, height } = sizeOf(boxLines(box, detail));
  if (box.children.length === 0) return { id: box.key, width: width + 24, height: height + 12 };
  const right = 12 + (room.get(box.key) ?? 0);
  return {
    id: box.key,
    children: box.children.map((child) => nodeFor(child, detail, room)),
    layoutOptions: { ...spacing(detail), 'elk.padding': `[top=${height + 14},left=12,bottom=10,right=${right}]` },
  };
}

/** What ELK is to lay out. All coordinates in its result are the picture's own, however deep a state lies. */
export const graphOf = ({ boxes, arrows }: Picture, detail: Detail, room: Room = new Map()): ElkNode => ({
  id: 'picture',
  layoutOptions: {
    ...spacing(detail),
    'elk.algorithm': 'layered',
    'elk.direction': 'DOWN',
    'elk.hierarchyHandling': 'INCLUDE_CHILDREN',
    'elk.json.shapeCoords': 'ROOT',
    'elk.json.edgeCoords': 'ROOT',
    'elk.layered.thoroughness': '30',
    'elk.randomSeed': '1',
    'elk.padding': detail === 'full' ? '[top=14,left=14,bottom=14,right=14]' : '[top=8,left=8,bottom=6,right=8]',
  },
  children: boxes.map((box) => nodeFor(box, detail, room)),
  edges: arrows.map((arrow, at) => {
    const { width, height } = sizeOf(arrowLines(arrow));
    const layoutOptions = { 'elk.edgeLabels.inline': 'true' };
    const label = { text: 'label', width: width + 4, height, layoutOptions };
    // With every edge pointing down, states stand in the order of the source. ELK's own option for that fails on nested states.
    const [upper, lower] = arrow.leadsBack ? [arrow.to, arrow.from] : [arrow.from, arrow.to];
    return { id: `${at}`, sources: [upper], targets: [lower], labels: [label] };
  }),
});
