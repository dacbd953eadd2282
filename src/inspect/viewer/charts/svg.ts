import type { ELK, ElkExtendedEdge, ElkNode, ElkPoint, ElkShape } from 'elkjs/lib/elk-api.js';
import { arrowLines, boxLines, type Detail, graphOf } from './layout.ts';
import { escapeXml, keyed, letter, sizeOf, wrap } from './lettering.ts';
import type { Arrow, Box, Picture } from './picture.ts';

const LEGEND = 'Dot: initial state. Double border: final state. Dashed box: left at once.';

const NOTES_WIDTH = 260;

const point = ({ x, y }: ElkPoint): string => `${Math.round(x)},${Math.round(y)}`;

function rect({ x = 0, y = 0, width = 0, height = 0 }: ElkShape, radius: number, inset = 0): string {
  const [left, top, wide, high] = [x + inset, y + inset, width - 2 * inset, height - 2 * inset].map(Math.round);
  return `<rect x="${left}" y="${top}" width="${wide}" height="${high}" rx="${radius}"/>`;
}

const routeOf = ({ sections = [] }: ElkExtendedEdge): ElkPoint[] =>
  sections.flatMap(({ startPoint, bendPoints = [], endPoint }) => [startPoint, ...bendPoints, endPoint]);

/** The leftmost place for a group's heading that no arrow runs through. */
function headingLeft({ x = 0, y = 0 }: ElkNode, width: number, routes: ElkPoint[][]): number {
  const middle = y + 12;
  const crossings = routes.flatMap((route) =>
    route.filter((end, at) => ((route[at + 1] ?? end).y - middle) * (end.y - middle) < 0).map((end) => end.x),
  );
  const avoid = (left: number, line: number): number => (line > left - 6 && line < left + width + 6 ? line + 8 : left);
  return crossings.sort((a, b) => a - b).reduce(avoid, x + 10);
}

/** The groups whose heading would leave them, and by how much. ELK sizes a group by its states alone. */
const overhangs = (boxes: Box[], parent: ElkNode, detail: Detail, routes: ElkPoint[][]): [string, number][] =>
  boxes
    .filter(({ children }) => children.length > 0)
    .flatMap((box): [string, number][] => {
      const placed = placeOf(box, parent);
      const { width } = sizeOf(boxLines(box, detail));
      const over = Math.ceil(headingLeft(placed, width, routes) + width + 6 - (placed.x ?? 0) - (placed.width ?? 0));
      const inner = overhangs(box.children, placed, detail, routes);
      return over > 0 ? [[box.key, over], ...inner] : inner;
    });

function placeOf(box: Box, parent: ElkNode): ElkNode {
  const placed = parent.children?.find(({ id }) => id === box.key);
  if (!placed) throw new Error(`The layout has no place for ${box.key}.`);
  return placed;
}

function drawBox(box: Box, placed: ElkNode, detail: Detail, routes: ElkPoint[][]): string[] {
  const { description, children, isInitial, isFinal } = box;
  const { x = 0, y = 0, width = 0 } = placed;
  const lines = boxLines(box, detail);
  const parts = [
    detail === 'brief' && description ? `<title>${escapeXml(description)}</title>` : '',
    rect(placed, 7),
    isFinal ? rect(placed, 5, 3) : '',
    isInitial ? `<circle class="dot" cx="${Math.round(x + 2)}" cy="${Math.round(y + 2)}" r="4.5"/>` : '',
    children.length > 0
      ? letter(lines, headingLeft(placed, sizeOf(lines).width, routes), y + 6, 'start')
      : letter(lines, x + width / 2, y + 6, 'middle'),
  ];
  const own = `<g class="${box.look}"${keyed([box.key])}>${parts.join('')}</g>`;
  return [own, ...drawBoxes(children, placed, detail, routes)];
}

const drawBoxes = (boxes: Box[], parent: ElkNode, detail: Detail, routes: ElkPoint[][]): string[] =>
  boxes.flatMap((box) => drawBox(box, placeOf(box, parent), detail, routes));

function arrowhead(route: ElkPoint[]): string {
  const [from = { x: 0, y: 0 }, tip = from] = route.slice(-2);
  const [dx, dy] = [Math.sign(Math.round(tip.x - from.x)), Math.sign(Math.round(tip.y - from.y))];
  const corner = (side: number): ElkPoint => ({ x: tip.x - 7 * dx + side * dy, y: tip.y - 7 * dy + side * dx });
  return `<polygon points="${[tip, corner(4), corner(-4)].map(point).join(' ')}"/>`;
}

function drawArrow(arrow: Arrow, edge: ElkExtendedEdge | undefined): string {
  const [label] = edge?.labels ?? [];
  if (!edge?.sections || !label) throw new Error(`The layout has no route from ${arrow.from} to ${arrow.to}.`);
  const route = arrow.leadsBack ? routeOf(edge).reverse() : routeOf(edge);
  const { x = 0, y = 0, width = 0 } = label;
  const parts = [
    `<path d="M${route.map(point).join(' ')}"/>`,
    arrowhead(route),
    rect(label, 3),
    letter(arrowLines(arrow), x + width / 2, y, 'middle'),
  ];
  return `<g class="edge"${keyed(arrow.labels.flatMap(({ keys }) => keys))}>${parts.join('')}</g>`;
}

/** Without `css`, the page that holds the picture styles it. */
export async function drawSvg(elk: ELK, picture: Picture, detail: Detail, css?: string): Promise<string> {
  const tight = await elk.layout(graphOf(picture, detail));
  const room = new Map(overhangs(picture.boxes, tight, detail, tight.edges?.map(routeOf) ?? []));
  const layout = room.size > 0 ? await elk.layout(graphOf(picture, detail, room)) : tight;
  const width = Math.max(Math.ceil(layout.width ?? 0), picture.notes.length > 0 ? NOTES_WIDTH : 0);
  const footnotes = detail === 'full' ? [...picture.notes, { text: LEGEND, keys: undefined }] : picture.notes;
  const notes = footnotes.flatMap(({ text, keys }) =>
    wrap(text, 'label', width - 28).map((line) => ({ ...line, keys })),
  );
  const top = Math.ceil(layout.height ?? 0);
  const height = top + sizeOf(notes).height + (notes.length > 0 ? 12 : 0);
  const size = `width="${width}" height="${height}"`;
  const svg = [
    `<svg xmlns="http://www.w3.org/2000/svg" class="chart" ${size} viewBox="0 0 ${width} ${height}" role="img" aria-label="${escapeXml(picture.title)}">`,
    ...(css ? [`<style>${css}</style>`, `<rect class="paper" ${size} rx="8"/>`] : []),
    ...drawBoxes(picture.boxes, layout, detail, layout.edges?.map(routeOf) ?? []),
    ...picture.arrows.map((arrow, at) => drawArrow(arrow, layout.edges?.[at])),
    letter(notes, 14, top, 'start'),
    '</svg>\n',
  ].join('\n');
  // Nothing lights a picture of the docs.
  return detail === 'full' ? svg.replace(/ data-keys="[^"]*"/g, '') : svg;
}
