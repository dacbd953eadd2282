import { expect, it } from 'vitest';
import { createActor } from 'xstate';
import { createAgent, query } from '../../src/index.ts';
import { scriptedModel, thinking, toolUse } from '../../src/testing/index.ts';
import { tool } from '../support/session.ts';

it.each([
  ['English', 'A line of an ordinary file. '],
  ['Chinese', '这是一个普通文件中的一行。'],
])(
  'finishes 2,000 rounds of %s in a small window, with no rejected request and no growth',
  { timeout: 180_000 },
  async (_, line) => {
    const sizes = [];
    const script = (request, { isSummary }) => {
      if (isSummary) return `So far: ${line.repeat(20)}`;
      const n = sizes.push(request.messages.length);
      return n > 2_000 ? 'Done' : [thinking(line), line, toolUse('read', { n })];
    };
    const model = scriptedModel(script, { contextWindow: 15_000, keepRequests: false });
    const read = tool('read', 'read', ({ n }) => line.repeat(n % 97 === 0 ? 3_000 : 5 + (n % 7) * 20));
    const actor = createActor(
      createAgent({
        model: 'm',
        client: model.client,
        tools: [read],
        contextWindow: 15_000,
        maxTurns: 3_000,
        maxRequests: 4_000,
      }),
    ).start();
    const steps = new Set();
    let last;
    for await (last of query(actor, 'Read everything')) if (last.type === 'compaction') steps.add(last.step);

    expect([last.reason, last.turnCount, model.rejected]).toEqual(['completed', 2_001, []]);
    expect(steps).toEqual(new Set(['budget', 'microcompact', 'collapse', 'autocompact']));
    // A round's time follows the size of its request.
    expect(Math.max(...sizes.slice(1_500))).toBeLessThan(Math.max(...sizes.slice(0, 500)) * 1.2);
  },
);
