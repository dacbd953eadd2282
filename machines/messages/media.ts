import type { BetaBase64ImageSource, BetaBase64PDFSource } from '@anthropic-ai/sdk/resources/beta';

type MediaType = (BetaBase64ImageSource | BetaBase64PDFSource)['media_type'];

export type MediaBlock =
  { type: 'image'; source: BetaBase64ImageSource } | { type: 'document'; source: BetaBase64PDFSource };

/** How the first bytes of each format that the API reads look in base64. */
const SIGNATURES: [MediaType, RegExp][] = [
  ['image/jpeg', /^\/9j\//],
  ['image/png', /^iVBORw0KGg/],
  ['image/gif', /^R0lGOD[dl]h/],
  ['image/webp', /^UklGR.{6}XRUJQ/],
  ['application/pdf', /^JVBERi[0-3]/],
];

const DATA_URL = /^data:[^,]{0,200};base64,/;

export const mediaBlock = (media_type: MediaType, data: string): MediaBlock =>
  media_type === 'application/pdf'
    ? { type: 'document', source: { type: 'base64', media_type, data } }
    : { type: 'image', source: { type: 'base64', media_type, data } };

/** The block for these bytes, if they are an image or a PDF. */
export function recogniseMedia(base64: string): MediaBlock | undefined {
  const data = base64.replace(DATA_URL, '');
  const known = SIGNATURES.find(([, signature]) => signature.test(data));
  return known && mediaBlock(known[0], data);
}

interface Fields {
  type: string;
  content?: unknown;
  source?: unknown;
  cache_control?: unknown;
}

const hasType = (value: unknown): value is Fields & Record<string, unknown> =>
  typeof value === 'object' && value !== null && 'type' in value;

function relabel<T extends Fields>(block: T): T | MediaBlock {
  const { type, content, source, cache_control } = block;
  if (Array.isArray(content) && content.every(hasType)) {
    const inner = relabelMedia(content);
    return inner === content ? block : { ...block, content: inner };
  }
  if ((type !== 'image' && type !== 'document') || !hasType(source)) return block;
  if (source.type === 'content') {
    const inner = relabel(source);
    return inner === source ? block : { ...block, source: inner };
  }
  const real = source.type === 'base64' && typeof source.data === 'string' && recogniseMedia(source.data);
  if (!real) return block;
  // An image and a document share no other field.
  if (real.type !== type) return { ...real, ...(cache_control ? { cache_control } : {}) };
  const isRight = real.source.media_type === source.media_type && real.source.data === source.data;
  return isRight ? block : { ...block, source: real.source };
}

/**
 * Labels each image and PDF by its bytes, inside results and documents too, since the API refuses a wrong label. What
 * needs no change is returned as it is, the list included.
 */
export function relabelMedia<T extends { type: string }>(blocks: T[]): (T | MediaBlock)[] {
  const next = blocks.map(relabel);
  return next.every((block, at) => block === blocks[at]) ? blocks : next;
}
