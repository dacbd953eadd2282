import { faults, pause, toolUse, unclosed } from 'agentchart/testing';
import { describe, expect, it } from 'vitest';
import { gate } from '../../unit/ui/support.ts';
import { SERVER_OPTIONS } from './agent.ts';
import { type Deploy, visiting } from './visit.ts';

const has = (words) => expect.stringContaining(words);
const half = () => faults.stall([unclosed('Half a sen')]);
const move = () => [toolUse('change_address', { order: '7', address: 'Quay 1' })];
const refund = (amount) => [toolUse('refund', { order: '7', amount })];
const never = () => new Promise(() => {});
const STREAM = /\/stream(\?|$)/;

/** Workers go on by themselves after a crash, and a single server offers a Retry. */
async function retriesOrGoesOn({ page, button }, words) {
  const goesOn = page.getByText(words);
  await goesOn
    .or(page.locator('[data-status=interrupted]').getByRole('button', { name: 'Retry' }))
    .waitFor({ timeout: 45_000 });
  if (!(await goesOn.isVisible())) await button('Retry').first().click();
  await goesOn.waitFor();
}

/** What the `useChat` example promises, wherever its sessions run. */
export function chatSuite(deploy: Deploy) {
  const visit = visiting(deploy);

  describe('after a fault', () => {
    it('goes on with a reply whose server was killed, or marks it with a Retry', async () => {
      const tab = await visit([half(), 'A whole sentence.']);
      await tab.say('Hi');
      await tab.shows('Hi', 'Half a sen');
      await tab.kill();
      await tab.alerts(/cannot be reached/);
      await tab.start();
      await tab.page.reload();
      await retriesOrGoesOn(tab, 'A whole sentence.');
      await tab.shows('Hi', 'A whole sentence.');
      await tab.marks();
    });

    it('marks a reply that the API refused with a Retry, also after a reload', async () => {
      const tab = await visit([faults.status(401, 'authentication_error', 'The key sk-1 is wrong'), 'Hello.']);
      await tab.say('Hi');
      await tab.marks('The reply failed.');
      await tab.page.reload();
      await tab.marks('The reply failed.');
      await tab.click('Retry');
      await tab.shows('Hi', 'Hello.');
      await tab.marks();
    });

    it('shows the finished reply on Retry, if the server finished it while the connection was cut', async () => {
      const hold = gate();
      const tab = await visit([['One. ', pause(hold.opened), 'Two.']]);
      await tab.say('Hi');
      await tab.shows('Hi', 'One. ');
      // The page reconnects by itself, so the network stays away until the click.
      const clicks = await tab.page.evaluateHandle(() => {
        const seen = [];
        addEventListener('click', (event) => seen.push(event), { capture: true });
        return seen;
      });
      await tab.page.route('**/api/**', async (route) =>
        (await clicks.evaluate(({ length }) => length)) > 0 ? route.continue() : route.abort(),
      );
      await tab.cut();
      await tab.alerts(/cannot be reached/);
      hold.open();
      await (await tab.secondTab()).button('Regenerate').waitFor();
      await tab.page.locator('main').getByRole('button', { name: 'Retry' }).click();
      await tab.shows('Hi', 'One. Two.');
      await tab.rests();
      await tab.page.unrouteAll({ behavior: 'ignoreErrors' });
      expect(tab.model.requests).toHaveLength(1);
    });

    it('goes on by itself when the connection was cut, and after a reload in mid-reply', async () => {
      const [first, second] = [gate(), gate()];
      const tab = await visit([['One. ', pause(first.opened), 'Two. ', pause(second.opened), 'Three.']]);
      await tab.say('Hi');
      await tab.shows('Hi', 'One. ');
      await tab.cut();
      first.open();
      await tab.shows('Hi', 'One. Two. ');
      await tab.page.reload();
      await tab.shows('Hi', 'One. Two. ');
      second.open();
      await tab.shows('Hi', 'One. Two. Three.');
      await tab.rests();
      expect(tab.model.requests).toHaveLength(1);
    });

    it('closes an approval that a new message has passed over, also in a tab that had not heard', async () => {
      const tab = await visit([move(), half()]);
      await tab.say('Move it');
      await tab.button('Approve').waitFor();
      const stale = await tab.secondTab();
      await stale.button('Approve').waitFor();
      await tab.say('Never mind');
      const closed = ['Move it', has('Not approved.'), 'Never mind', 'Half a sen'];
      await tab.shows(...closed);
      expect(await tab.button('Approve').count()).toBe(0);
      await stale.click('Approve');
      await stale.shows(...closed);
      expect(tab.effects).toEqual([]);
    });

    it('says that a write which was stopped may have taken effect', async () => {
      const tab = await visit([refund(5)], { shop: never });
      await tab.say('Refund');
      await expect.poll(() => tab.effects).toHaveLength(1);
      await tab.shows('Refund', has('Running…'));
      await tab.click('Stop');
      await tab.shows('Refund', has('may have taken effect'));
      await tab.page.reload();
      await tab.shows('Refund', has('may have taken effect'));
      await tab.marks('Stopped.');
    });

    it('says so of a write that a crash cut short too, and does not run it again', async () => {
      const tab = await visit([refund(5), 'I will check.'], { shop: never });
      await tab.say('Refund');
      await expect.poll(() => tab.effects).toHaveLength(1);
      await tab.kill();
      await tab.start();
      await tab.page.reload();
      await tab.page.getByText('may have taken effect').waitFor({ timeout: 45_000 });
      await retriesOrGoesOn(tab, 'I will check.');
      await tab.shows('Refund', has('may have taken effect.I will check.'));
      expect(tab.effects).toHaveLength(1);
    });

    it('marks a message that was sent while the server was down, keeps it over a reload, and delivers it on Retry', async () => {
      const tab = await visit(['To the second.', 'To the first.']);
      await tab.kill();
      await tab.say('First');
      await tab.marks('Not sent. The server cannot be reached.');
      await tab.start();
      await tab.say('Second');
      await tab.shows('Second', 'To the second.', 'First');
      await tab.page.reload();
      await tab.shows('Second', 'To the second.', 'First');
      await tab.marks('Not sent. The server cannot be reached.');
      await tab.click('Retry');
      await tab.shows('Second', 'To the second.', 'First', 'To the first.');
      await tab.marks();
    });

    it('shows a message once if it arrived and its confirmation did not', async () => {
      const tab = await visit(['Hello.']);
      await tab.page.route('**/api/chat', async (route) =>
        route.request().method() === 'POST' ? route.fetch().then(() => route.abort()) : route.continue(),
      );
      await tab.say('Hi');
      await tab.shows('Hi', 'Hello.');
      await tab.marks();
    });

    it('shows all of a reply in two tabs that load just as it ends', async () => {
      const [hold, attach] = [gate(), gate()];
      const tab = await visit([['One. ', pause(hold.opened), 'Two.']]);
      await tab.say('Hi');
      await tab.shows('Hi', 'One. ');
      await tab.context.route(STREAM, (route) => attach.opened.then(() => route.continue()));
      const late = [await tab.secondTab(), await tab.secondTab()];
      for (const other of late) await other.shows('Hi', 'One. ');
      hold.open();
      await tab.button('Regenerate').waitFor();
      attach.open();
      for (const other of late) await other.shows('Hi', 'One. Two.');
    });

    it('takes a short message after one over the size limit', async () => {
      const tab = await visit(['Hello.']);
      const long = 'x'.repeat(SERVER_OPTIONS.maxBodyBytes);
      await tab.say(long);
      await tab.marks(expect.stringMatching(/^Not sent\. .*large/));
      await tab.say('Hi');
      await tab.shows('Hi', 'Hello.', long);
      await tab.click('Discard');
      await tab.page.reload();
      await tab.shows('Hi', 'Hello.');
    });

    it('says when the history or a Stop fails, and marks a reply that was stopped', async () => {
      const tab = await visit([half()]);
      await tab.say('Hi');
      await tab.shows('Hi', 'Half a sen');
      await tab.page.route(STREAM, (route) => route.fulfill({ status: 502 }), { times: 1 });
      await tab.click('Stop');
      await tab.alerts(/was not stopped/);
      await tab.click('Stop');
      await tab.marks('Stopped.');
      await expect.poll(() => tab.model.open).toBe(0);
      await tab.page.route(
        /\/api\/chat\/\w+\?/,
        (route) => route.fulfill({ status: 401, contentType: 'text/plain', body: 'Sign in.' }),
        { times: 1 },
      );
      await tab.page.reload();
      await tab.alerts(/Sign in/);
      await tab.click('Retry');
      await tab.shows('Hi', 'Half a sen');
      await tab.marks('Stopped.');
    });

    it('loses the text of a stream that broke', async () => {
      const hold = gate();
      const tab = await visit([faults.cut(['Wrong. ', unclosed('And mo'), pause(hold.opened)]), 'Use <b>this</b>.']);
      await tab.say('Hi');
      await tab.shows('Hi', 'Wrong. And mo');
      hold.open();
      await tab.shows('Hi', 'Use <b>this</b>.');
    });
  });

  describe('requests', () => {
    it("takes the visitor's approval and choice, also after a crash", async () => {
      const ask = [toolUse('ask_customer', { question: 'When?', options: ['Monday', 'Friday'] })];
      const tab = await visit([move(), ask, 'Friday it is.']);
      await tab.say('Move it');
      await tab.click('Approve');
      await tab.button('Friday').waitFor();
      await tab.kill();
      await tab.start();
      await tab.click('Friday');
      await tab.shows('Move it', expect.stringMatching(/Done by the shop\..*When\?FridayFriday it is\.$/));
      expect(tab.effects).toEqual([{ action: 'address', order: '7', address: 'Quay 1' }]);
    });

    it("keeps a manager's request over new messages, and goes on with the amount that the manager allowed", async () => {
      const tab = await visit([refund(80), 'Partly refunded.', 'It is done.']);
      const bodies = [];
      tab.page.on(
        'response',
        (response) => response.url().includes('limit=') && bodies.push(response.text().catch(() => '')),
      );
      await tab.say('Refund');
      await tab.shows('Refund', has('Waiting for a manager'));
      expect(await tab.button('Stop').count()).toBe(0);
      await tab.say('Any news?');
      await tab.marks('Waiting for its turn.');
      await tab.page.reload();
      await tab.shows('Refund', has('Waiting for a manager'), 'Any news?');
      const desk = await tab.desk();
      await desk.page.getByText('Over the limit').waitFor();
      await desk.page.getByLabel('Amount').fill('30');
      await desk.click('Approve');
      await tab.shows('Refund', has('amount: 30Done by the shop.Partly refunded.'), 'Any news?', 'It is done.');
      await tab.marks();
      expect(tab.effects).toEqual([{ action: 'refund', order: '7', amount: 30 }]);
      expect((await Promise.all(bodies)).join()).toMatch(/^(?!.*Over the limit).*"for":"assignee"/s);
    });
  });

  describe('chats', () => {
    it('edits a message and regenerates a reply, and the model sees only what stands', async () => {
      const tab = await visit(['To one.', 'To two.', 'To three.', 'Again.']);
      await tab.say('One');
      await tab.button('Regenerate').waitFor();
      await tab.say('Two');
      await tab.shows('One', 'To one.', 'Two', 'To two.');
      await tab.button('Edit').first().click();
      await tab.page.getByLabel('Edited message').fill('Three');
      await tab.click('Save');
      await tab.shows('Three', 'To three.');
      await expect.poll(() => tab.page.evaluate(() => document.activeElement.ariaLabel)).toBe('Message');
      await tab.click('Regenerate');
      await tab.shows('Three', 'Again.');
      await tab.page.reload();
      await tab.shows('Three', 'Again.');
      expect(tab.model.requests[3].messages).toMatchObject([{ content: [{ text: 'Three' }] }]);
    });

    it('lists, renames and deletes them, also one that waits, and shows a stranger none', async () => {
      const tab = await visit(['Hello.', move()]);
      await tab.say('First');
      await tab.shows('First', 'Hello.');
      await tab.click('New chat');
      await tab.shows();
      await tab.say('Second');
      await tab.lists('Second', 'First');
      await tab.page.locator('nav').getByText('Waiting').waitFor();
      const stranger = await tab.stranger();
      await stranger.page.getByText('How can we help?').waitFor();
      await stranger.lists();
      const stale = await tab.secondTab();
      await stale.button('Approve').waitFor();
      tab.page.on('dialog', (dialog) => dialog.accept());
      await tab.button('Delete').first().click();
      await tab.lists('First');
      await stale.click('Approve');
      await stale.shows();
      await tab.click('Rename');
      await tab.page.getByLabel('Title').fill('Greeting');
      await tab.click('Save');
      await tab.page.getByRole('link', { name: 'Greeting' }).click();
      await tab.shows('First', 'Hello.');
      expect(tab.effects).toEqual([]);
    });

    it('keeps new content in sight on a phone, within its width, and the focus in the box', async () => {
      const link = `https://example.com/${'a'.repeat(300)}`;
      const tab = await visit([`${link}\n${'A line.\n'.repeat(60)}`, ['More.\n'.repeat(60), 'The end.']], {
        viewport: { width: 375, height: 667 },
      });
      await tab.say(link);
      await tab.button('Regenerate').waitFor();
      await tab.page.locator('article').first().scrollIntoViewIfNeeded();
      await tab.say('And?');
      const end = tab.page.getByText('The end.');
      await expect.poll(async () => (await end.boundingBox()).y).toSatisfy((y) => y > 0 && y < 600);
      expect(await tab.page.getByRole('log').evaluate(({ scrollWidth }) => scrollWidth)).toBeLessThanOrEqual(375);
      expect(await tab.page.evaluate(() => document.activeElement.ariaLabel)).toBe('Message');
      expect((await tab.context.cookies())[0].expires * 1000).toBeGreaterThan(Date.now() + 30 * 86_400_000);
    });
  });
}
