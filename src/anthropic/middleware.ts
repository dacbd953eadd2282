import type { Middleware } from '@anthropic-ai/sdk/core/middleware';
import type { Ticket } from './capacity/line.ts';
import { exactResponse } from './exact-response.ts';

const OWN = Symbol('agentchart');

/** What the loop does with the response to one request, before the SDK reads it. */
export function ownMiddleware(ticket: Ticket): Middleware {
  const middleware: Middleware = async (request, next, { options }) => {
    const response = await next(request);
    ticket.noteHeaders(response.headers);
    return exactResponse(response, options?.stream === true);
  };
  return Object.assign(middleware, { [OWN]: true });
}

export const isOwnMiddleware = (middleware: Middleware): boolean => OWN in middleware;
