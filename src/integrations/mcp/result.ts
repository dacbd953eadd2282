import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import {
  IMAGE_TYPES,
  isRecord,
  isTooDeep,
  mediaBlock,
  recogniseMedia,
  type ResultContent,
  TOO_DEEP,
} from '../../integration.ts';

type ResultBlock = Exclude<ResultContent, string>[number];

const MEDIA_TYPES = [...IMAGE_TYPES, 'application/pdf'] as const;
const TEXT_TYPES = /^text\/|[/+](json|xml|yaml)$/;

const text = (words: string): ResultBlock => ({ type: 'text', text: words });

function fromBytes(data: string, mimeType: string | undefined): ResultBlock {
  const type = mimeType?.split(';')[0]?.trim().toLowerCase() ?? 'unknown';
  const labelled = MEDIA_TYPES.find((known) => known === type);
  const media = recogniseMedia(data) ?? (labelled && mediaBlock(labelled, data));
  if (media) return media;
  if (!TEXT_TYPES.test(type)) return text(`[Content of type ${type} was left out, because the model cannot read it.]`);
  const charset = /;\s*charset="?([\w-]+)/i.exec(mimeType ?? '')?.[1] ?? 'utf-8';
  try {
    return text(new TextDecoder(charset, { fatal: true }).decode(Uint8Array.fromBase64(data)));
  } catch {
    return text(`[Content of type ${type} was left out, because it cannot be read as ${charset}.]`);
  }
}

function fromBlock(block: ContentBlock): ResultBlock[] {
  switch (block.type) {
    case 'text':
      return [text(block.text)];
    case 'image':
    case 'audio':
      return [fromBytes(block.data, block.mimeType)];
    case 'resource_link':
      return [text(`Resource link: ${[block.uri, block.name, block.description].filter(Boolean).join(' | ')}`)];
    case 'resource': {
      const { resource } = block;
      const body = 'text' in resource ? text(resource.text) : fromBytes(resource.blob, resource.mimeType);
      return [text(`Resource ${resource.uri}:`), body];
    }
  }
}

function says(words: string, value: unknown): boolean {
  try {
    return words === value || JSON.stringify(JSON.parse(words)) === JSON.stringify(value);
  } catch {
    return false;
  }
}

/** Servers should repeat structured content as text, often wrap it in one key, and put the base64 of media in it too. */
function repeatsContent({ content, structuredContent }: CallToolResult): boolean {
  const fields = isRecord(structuredContent) ? Object.values(structuredContent) : [];
  const forms = fields.length === 1 ? [structuredContent, fields[0]] : [structuredContent];
  const json = JSON.stringify(structuredContent);
  return content.some((block) => {
    if (block.type === 'text') return forms.some((form) => says(block.text, form));
    const media = block.type === 'resource' ? block.resource : block;
    const bytes = 'data' in media ? media.data : 'blob' in media && media.blob;
    return bytes && json.includes(bytes);
  });
}

export function toContent(result: CallToolResult): ResultBlock[] {
  if (isTooDeep(result.structuredContent)) throw new Error(`The tool ran, but its structured content ${TOO_DEEP}.`);
  const blocks = result.content.flatMap(fromBlock);
  const addsData = result.structuredContent !== undefined && !repeatsContent(result);
  if (addsData) blocks.push(text(JSON.stringify(result.structuredContent)));
  return blocks.length > 0 ? blocks : [text('')];
}
