export interface ServerOptions {
  /** Where the handlers are mounted. Default: `/api/chat`. */
  api?: string | undefined;
  /** Makes every request, so it can add headers or credentials. Default: the global one. */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

/** Its message is fit to show. */
export class RequestError extends Error {
  /** Absent if no response came. */
  readonly status: number | undefined;

  constructor(message: string, status?: number, cause?: unknown) {
    super(message, { cause });
    this.status = status;
  }
}

const UNREACHABLE = 'The server cannot be reached.';

export const toRequestError = (error: unknown): RequestError =>
  error instanceof RequestError ? error : new RequestError(UNREACHABLE, undefined, error);

/** The handlers refuse in plain text. A proxy does so with a page. */
async function refusalOf(response: Response): Promise<RequestError> {
  const { status, headers } = response;
  const text = headers.get('content-type')?.startsWith('text/plain') && (await response.text());
  const words = status === 413 ? 'The request is too large.' : `The server answered with status ${status}.`;
  return new RequestError(text || (status > 501 ? UNREACHABLE : words), status);
}

export interface Call {
  method?: string;
  chatId?: string;
  stream?: true;
  query?: Record<string, string | undefined>;
  body?: object;
  signal?: AbortSignal;
}

export async function request(options: ServerOptions, call: Call): Promise<Response> {
  const { api = '/api/chat', fetch = globalThis.fetch } = options;
  const { method = 'GET', chatId, stream, query = {}, body, signal } = call;
  const search = new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  const path = [api.replace(/\/$/, ''), chatId && encodeURIComponent(chatId), stream && 'stream'].filter(Boolean);
  const response = await fetch(path.join('/') + (search.size > 0 ? `?${search}` : ''), {
    method,
    signal,
    ...(body && { headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }),
  });
  if (!response.ok) throw await refusalOf(response);
  return response;
}
