import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { IMAGE_TYPES, isRecord, type ResultContent } from '../../integration.ts';

type ResultBlock = Exclude<ResultContent, string>[number];

const TEXT_TYPES = /^text\/|[/+](json|xml|yaml)$/;

const text = (words: string): ResultBlock => ({ type: 'text', text: words });

function fromBytes(data: string, mimeType: string | undefined): ResultBlock {
  const type = mimeType?.split(';')[0]?.trim().toLowerCase() ?? 'unknown';
  const imageType = IMAGE_TYPES.find((known) => known === type);
  if (imageType) return { type: 'image', source: { type: 'base64', media_type: imageType, data } };
  if (type === 'application/pdf') return { type: 'document', source: { type: 'base64', media_type: type, data } };
  if (!TEXT_TYPES.test(type)) return text(`[Content of type ${type} was left out, because the model cannot read it.]`);
  return text(new TextDecoder().decode(Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0))));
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

export function toContent(result: CallToolResult): ResultContent {
  const blocks = result.content.flatMap(fromBlock);
  const addsData = result.structuredContent !== undefined && !repeatsContent(result);
  if (addsData) blocks.push(text(JSON.stringify(result.structuredContent)));
  return blocks.length > 0 ? blocks : '';
}
