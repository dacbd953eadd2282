import type { Block } from '../../index.ts';
import { IMAGE_TYPES, isRecord } from '../../integration.ts';
import type { PromptPart } from './protocol.ts';
import { Refusal } from './refusal.ts';

/** What the history says of an image that was given by URL, and so what a page sends back to regenerate its reply. */
const ANY_IMAGE = 'image/*';
const PDF = 'application/pdf';

function bytesOf(url: string): Uint8Array {
  const prefix = /^data:[^,]*;base64,/.exec(url)?.[0];
  try {
    const bytes = prefix && Uint8Array.fromBase64(url.slice(prefix.length));
    if (bytes && bytes.length > 0) return bytes;
  } catch {
    throw new Refusal(400, 'A file is not valid base64.');
  }
  throw new Refusal(400, 'A file needs a base64 data URL that is not empty. An image or a PDF may have an https URL.');
}

/** An https URL goes to the API, which fetches it. This process never does. */
function fileBlock({ mediaType, url, filename }: Record<string, unknown>): Block {
  if (typeof mediaType !== 'string' || typeof url !== 'string') {
    throw new Refusal(400, 'A file part needs a "mediaType" and a "url".');
  }
  const title = typeof filename === 'string' && filename ? { title: filename.toWellFormed() } : {};
  const isLink = url.startsWith('https://');
  const link = { type: 'url', url: url.toWellFormed() } as const;
  if (isLink && mediaType === ANY_IMAGE) return { type: 'image', source: link };
  const sourceOf = <T>(type: T) =>
    isLink ? link : { type: 'base64' as const, media_type: type, data: bytesOf(url).toBase64() };
  const imageType = IMAGE_TYPES.find((type) => type === mediaType);
  if (imageType) return { type: 'image', source: sourceOf(imageType) };
  if (mediaType === PDF) return { type: 'document', source: sourceOf(PDF), ...title };
  if (!mediaType.startsWith('text/') && mediaType !== 'application/json') {
    throw new Refusal(415, 'A file must be a JPEG, PNG, GIF or WebP image, a PDF, JSON or text.');
  }
  const data = new TextDecoder().decode(bytesOf(url));
  return { type: 'document', source: { type: 'text', media_type: 'text/plain', data }, ...title };
}

function blockFor(part: unknown): Block {
  if (isRecord(part) && part.type === 'file') return fileBlock(part);
  if (isRecord(part) && part.type === 'text' && typeof part.text === 'string')
    return { type: 'text', text: part.text.toWellFormed() };
  throw new Refusal(400, 'A user message can hold only text parts and file parts.');
}

/** The parts of a client's message as a prompt. Only the fields that are named here get through. */
export function promptContent(parts: readonly unknown[]): Block[] {
  const blocks = parts.map(blockFor).filter((block) => block.type !== 'text' || block.text.trim());
  if (blocks.length === 0) throw new Refusal(400, 'The message is empty.');
  return blocks;
}

const base64Of = (text: string): string => new TextEncoder().encode(text).toBase64();

function partsFor(block: Block): PromptPart[] {
  if (block.type === 'text') return [{ type: 'text', text: block.text }];
  if (block.type !== 'image' && block.type !== 'document') return [];
  const { source } = block;
  const name = block.type === 'document' && block.title ? { filename: block.title } : {};
  if (source.type === 'url') {
    return [{ type: 'file', mediaType: block.type === 'image' ? ANY_IMAGE : PDF, url: source.url, ...name }];
  }
  if (source.type !== 'base64' && source.type !== 'text') return [];
  const url = `data:${source.media_type};base64,${source.type === 'text' ? base64Of(source.data) : source.data}`;
  return [{ type: 'file', mediaType: source.media_type, url, ...name }];
}

export const promptParts = (content: readonly Block[]): PromptPart[] => content.flatMap(partsFor);
