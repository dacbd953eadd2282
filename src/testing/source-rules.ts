import { isRecord } from '../integration.ts';
import { innerBlocks, isBlock, type PlacedBlock, type WireBlock } from './request.ts';

const IMAGE_HEADS: Record<string, RegExp> = {
  'image/png': /^\x89PNG/,
  'image/jpeg': /^\xff\xd8\xff/,
  'image/gif': /^GIF8/,
  'image/webp': /^RIFF.{4}WEBP/s,
};

/** Bytes of no known format pass, so that a test can use a placeholder. */
function formatOf(base64: unknown): string | undefined {
  const start = /^(?:[A-Za-z0-9+/]{4}){0,4}/.exec(String(base64))?.[0] ?? '';
  return Object.keys(IMAGE_HEADS).find((type) => IMAGE_HEADS[type]?.test(atob(start)));
}

function brokenImage({ type, source }: WireBlock): string | undefined {
  if (type !== 'image' || !isRecord(source) || source.type !== 'base64') return undefined;
  const label = String(source.media_type);
  if (!Object.hasOwn(IMAGE_HEADS, label)) return `media_type must be one of ${Object.keys(IMAGE_HEADS).join(', ')}`;
  const format = formatOf(source.data) ?? label;
  return format === label
    ? undefined
    : `The image was specified using the ${label} media type, but the image appears to be a ${format} image`;
}

export function brokenMedia(blocks: readonly PlacedBlock[]): string | undefined {
  for (const { block, path } of blocks) {
    const own = brokenImage(block);
    if (own) return `${path}.image.source.base64: ${own}`;
    for (const [at, inner] of innerBlocks(block).entries()) {
      const problem = brokenImage(inner);
      if (problem) return `${path}.tool_result.content.${at}.image.source.base64: ${problem}`;
    }
  }
  return undefined;
}

interface Sources {
  documents: number;
  searchResults: number;
  hasSearchedWeb: boolean;
}

function lacksSource(citation: WireBlock, { documents, searchResults, hasSearchedWeb }: Sources): boolean {
  if (citation.type === 'web_search_result_location') return !hasSearchedWeb;
  if (citation.type === 'search_result_location') return Number(citation.search_result_index) >= searchResults;
  return Number(citation.document_index) >= documents;
}

export function brokenCitation(blocks: readonly PlacedBlock[]): string | undefined {
  const all = blocks.flatMap(({ block }) => [block, ...innerBlocks(block)]);
  const count = (...types: string[]): number => all.filter(({ type }) => types.includes(type)).length;
  const sources = {
    documents: count('document', 'web_fetch_tool_result'),
    searchResults: count('search_result'),
    // A search that code made may be left out of the reply.
    hasSearchedWeb: count('web_search_tool_result', 'code_execution_tool_result') > 0,
  };
  for (const { block, path } of blocks) {
    const citations: unknown[] = Array.isArray(block.citations) ? block.citations : [];
    const at = citations.findIndex((citation) => isBlock(citation) && lacksSource(citation, sources));
    if (at >= 0) return `${path}.citations.${at}: Could not find the document or search result for this citation`;
  }
  return undefined;
}
