import type { BetaTextCitationParam } from '@anthropic-ai/sdk/resources/beta';
import { type Block, blocksOf, isRecord, type Message } from '../../machines/messages/messages.ts';
import { isServerSummary, mapBlocks } from './rounds.ts';

/** What can be cited. Documents and search results are each numbered through the whole request. */
interface Sources {
  documents: object[];
  searchResults: object[];
  urls: Set<string>;
}

function innerBlocks(block: Block): readonly { type: string; url?: string }[] {
  if (block.type === 'web_fetch_tool_result' && block.content?.type === 'web_fetch_result')
    return [block.content.content];
  const holdsSources = block.type === 'tool_result' || block.type === 'web_search_tool_result';
  return holdsSources && Array.isArray(block.content) ? block.content : [block];
}

function sourcesIn(messages: readonly Message[]): Sources {
  const all = blocksOf(messages);
  const blocks = all
    .slice(all.findLastIndex(isServerSummary) + 1)
    .flatMap(innerBlocks)
    .filter((block) => isRecord(block));
  return {
    documents: blocks.filter(({ type }) => type === 'document'),
    searchResults: blocks.filter(({ type }) => type === 'search_result'),
    urls: new Set(blocks.flatMap(({ type, url }) => (type === 'web_search_result' && url) || [])),
  };
}

/** For each old number the new one, or -1. A host's step returns copies, so an equal source counts as the same. */
function renumbering(before: object[], after: object[]): (index: number) => number {
  const texts = after.map((source) => (before.includes(source) ? undefined : JSON.stringify(source)));
  const places = before.map((source) =>
    after.includes(source) ? after.indexOf(source) : texts.indexOf(JSON.stringify(source)),
  );
  return (index) => places[index] ?? (before.length === after.length ? index : -1);
}

/** `next`, with each citation pointing where it did in `before`. One whose source has gone or changed goes too. */
export function withCitationsMoved(before: readonly Message[], next: readonly Message[]): Message[] {
  const [old, now] = [sourcesIn(before), sourcesIn(next)];
  const documentAt = renumbering(old.documents, now.documents);
  const searchResultAt = renumbering(old.searchResults, now.searchResults);
  const moved = (citation: BetaTextCitationParam): BetaTextCitationParam | [] => {
    if (citation.type === 'web_search_result_location')
      return old.urls.has(citation.url) && !now.urls.has(citation.url) ? [] : citation;
    const isSearchResult = citation.type === 'search_result_location';
    const was = isSearchResult ? citation.search_result_index : citation.document_index;
    const at = (isSearchResult ? searchResultAt : documentAt)(was);
    if (at === was) return citation;
    if (at < 0) return [];
    return isSearchResult ? { ...citation, search_result_index: at } : { ...citation, document_index: at };
  };
  const summaryAt = next.findLastIndex(({ content }) => content.some(isServerSummary));
  return next.map((message, at) =>
    mapBlocks(message, (block) => {
      if (at < summaryAt || block.type !== 'text' || !Array.isArray(block.citations)) return block;
      const citations = block.citations.filter((citation) => isRecord(citation)).flatMap(moved);
      if (block.citations.every((citation, index) => citation === citations[index])) return block;
      return { ...block, citations: citations.length > 0 ? citations : null };
    }),
  );
}
