import { Refusal } from './refusal.ts';

export type ChatRoute = (request: Request, chatId: string) => Promise<Response>;

/** The handlers by method, for `path`, `path/:chatId` and `path/:chatId/stream`. */
export type Routes = Record<'root' | 'chat' | 'stream', Record<string, ChatRoute>>;

function decodeChatId(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new Refusal(400, 'The chat id in the path is not percent-encoded text.');
  }
}

export async function route(request: Request, path: string, routes: Routes): Promise<Response> {
  const { pathname } = new URL(request.url);
  const match = pathname.startsWith(path) && /^(?:\/([^/]+)(\/stream)?)?\/?$/.exec(pathname.slice(path.length));
  if (!match) throw new Refusal(404, `There is no such chat route. They are under ${path}.`);
  const [, segment, stream] = match;
  const methods = new Map(Object.entries(!segment ? routes.root : stream ? routes.stream : routes.chat));
  const handler = methods.get(request.method);
  if (handler) return handler(request, decodeChatId(segment ?? ''));
  const allowed = [...methods.keys()].join(', ');
  const response = new Refusal(405, `This route takes ${allowed}.`).toResponse();
  response.headers.set('allow', allowed);
  return response;
}
