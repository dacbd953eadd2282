/** One HTTP request, with no redirect followed. Header names are in lower case. */
export interface WireRequest {
  url: URL;
  method: string;
  headers: Record<string, string>;
  /** In parts, which are sent one after the other. */
  body: readonly Uint8Array[] | undefined;
  signal: AbortSignal | undefined;
}

export const isHttp = (url: URL): boolean => url.protocol === 'https:' || url.protocol === 'http:';

/** Whether fetch would send a request to `url` over the network. */
export const isFetchable = (url: URL): boolean => isHttp(url) && !url.username && !url.password;
