import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Input, QUIET_MS } from '../../../src/cli/chat/input.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function setUp() {
  const sent = [];
  const input = new Input((command) => sent.push(command), vi.fn());
  const type = (keys) => {
    for (const key of keys) {
      input.noteTyping();
      input.editor.press(key, key === '\r' ? { name: 'enter' } : {});
    }
  };
  return { sent, input, type };
}

const steer = (content) => ({ type: 'prompt', content, delivery: 'steer' });
const beQuiet = () => vi.advanceTimersByTime(QUIET_MS + 10);

it('takes no answer from someone who types on while the question appears', () => {
  const { sent, input, type } = setUp();
  input.ask({ toolUseId: 'call' });
  for (const key of 'yes\r') {
    vi.advanceTimersByTime(QUIET_MS - 10);
    type(key);
  }
  expect(sent).toEqual([steer('yes')]);
});

it('keeps a draft out of the answer, and gives it back afterwards', () => {
  const { sent, input, type } = setUp();
  type('y');
  input.ask({ toolUseId: 'call' });
  beQuiet();
  type('\r');
  expect(sent).toEqual([]);
  type('Y\rou\r');
  expect(sent).toEqual([{ type: 'approve', toolUseId: 'call' }, steer('you')]);
});

it('carries no half-typed answer over to the next question', () => {
  const { sent, input, type } = setUp();
  input.ask({ toolUseId: 'first' });
  beQuiet();
  type('y');
  input.ask({ toolUseId: 'second' });
  beQuiet();
  type('\ryes, but in /tmp\r');
  expect(sent).toEqual([{ type: 'deny', toolUseId: 'second', message: expect.stringContaining('yes, but in /tmp') }]);
});

it('sends a paste as one prompt, on Enter', () => {
  const { sent, input, type } = setUp();
  input.editor.paste('a\r\n\tb\rc');
  expect(sent).toEqual([]);
  type('\r');
  expect(sent).toEqual([steer('a\n\tb\nc')]);
});
