import type { Listing, ToolSource } from './tool.ts';
import { toEntry, type Toolset } from './toolset.ts';

/** What each source of a toolset's tools lists, once that has changed. */
export type Listings = ReadonlyMap<ToolSource, Listing | undefined>;

export function listingsOf(toolset: Toolset): Listings {
  const listings = new Map<ToolSource, Listing | undefined>();
  for (const { tool } of toolset.values()) if (tool?.source) listings.set(tool.source, tool.source.listing);
  return listings;
}

/**
 * `given` with the tools that its sources have added or changed since, and the names of those that they have withdrawn.
 * A tool that the host left out stays out, one that it altered is not replaced, and none takes another tool's name.
 */
export function withListings(given: Toolset, listings: Listings): { toolset: Toolset; gone: ReadonlySet<string> } {
  const gone = new Set<string>();
  if (listings.size === 0) return { toolset: given, gone };
  const toolset = new Map(given);
  for (const [source, listing] of listings) {
    const first = new Map(source.first.map((tool) => [tool.name, tool]));
    for (const tool of listing?.tools ?? []) {
      const { name } = tool;
      const isUntouched = first.has(name) ? given.get(name)?.tool === first.get(name) : !toolset.has(name);
      if (isUntouched) toolset.set(name, toEntry(tool, name));
      if (listing?.gone.has(name) && toolset.get(name)?.tool?.source === source) gone.add(name);
    }
  }
  return { toolset, gone };
}
