import { listSessions, loadSession, type SessionStore } from 'agentchart';
import type { ChatHandlers } from 'agentchart/ui';
import { Hono } from 'hono';
import { html } from 'hono/html';
import { z } from 'zod';

const Refund = z.object({ order: z.string(), amount: z.coerce.number() });
const Answer = Refund.extend({
  sessionId: z.string(),
  toolUseId: z.string(),
  asked: z.coerce.number(),
  verdict: z.enum(['approve', 'deny']),
});

/** From the hundred newest chats. A busy shop would note each `approval_request` in a table of its own. */
async function forManager(store: SessionStore) {
  const { sessions } = await listSessions(store, { limit: 100 });
  const requests = [];
  for (const { sessionId, title } of sessions.filter(({ waiting }) => waiting)) {
    for (const request of (await loadSession(store, sessionId))?.pendingApprovals ?? []) {
      if (request.assignee === 'manager')
        requests.push({ sessionId, title, ...request, ...Refund.parse(request.input) });
    }
  }
  return requests;
}

const page = (requests: Awaited<ReturnType<typeof forManager>>, problem?: string) => html`<!doctype html>
  <html lang="en">
    <meta charset="utf-8" />
    <meta name="viewport" content="width=device-width, initial-scale=1" />
    <title>Refunds to approve</title>
    <link rel="icon" href="data:," />
    <link rel="stylesheet" href="/style.css" />
    <main class="desk">
      <h1>Refunds to approve</h1>
      ${problem && html`<p role="alert">${problem}</p>`}
      ${requests.length === 0 && html`<p>None. Reload to look again.</p>`}
      ${requests.map(
        ({ sessionId, toolUseId, title, message, order, amount }) => html`
          <form method="post" class="card" aria-label="${title}">
            <p><b>Order ${order}</b>: ${title}</p>
            <p>${message}</p>
            ${Object.entries({ sessionId, toolUseId, order, asked: amount }).map(
              ([name, value]) => html`<input type="hidden" name="${name}" value="${value}" />`,
            )}
            <label>Amount <input name="amount" type="number" step="0.01" value="${amount}" /></label>
            <button name="verdict" value="approve" class="primary">Approve</button>
            <button name="verdict" value="deny">Deny</button>
          </form>
        `,
      )}
    </main>
  </html>`;

/** Where a manager answers what the policy has assigned to one. */
export const desk = (chat: ChatHandlers, store: SessionStore) =>
  new Hono()
    .get('/', async (c) => c.html(page(await forManager(store))))
    .post('/', async (c) => {
      try {
        const { sessionId, toolUseId, verdict, asked, ...refund } = Answer.parse(await c.req.parseBody());
        const input = refund.amount === asked ? undefined : refund;
        await chat.command(
          { sessionId },
          verdict === 'deny' ? { type: 'deny', toolUseId } : { type: 'approve', toolUseId, input },
        );
        return c.redirect(c.req.path, 303);
      } catch (error) {
        return c.html(page(await forManager(store), String(error)), 409);
      }
    });
