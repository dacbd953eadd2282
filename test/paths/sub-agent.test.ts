import { describe, expect, it } from 'vitest';
import { everyFamilyPath } from './harness/family-trial.ts';

const distinct = (list) => [...new Set(list.map((item) => JSON.stringify(item)))].map((it) => JSON.parse(it));

/** How the paths end on which the host's command found the child at work. The walk throws at the first broken rule. */
async function endings(...commands) {
  const paths = await everyFamilyPath(commands);
  process.stdout.write(`sub-agent, ${commands.join(' and ')}: ${paths.length} paths\n`);
  const hit = paths.filter(({ stoppedChild, moves }) => stoppedChild && moves.includes(`host: ${commands.at(-1)}`));
  return distinct(hit.map(({ reasons, answers }) => ({ reasons, answers })));
}

describe('a real sub-agent keeps the rules on every path', () => {
  it("asks through its parent, writes only if approved, and gives its answer as the call's result", async () => {
    const paths = await everyFamilyPath([]);
    expect(paths).toMatchObject([
      { moves: expect.arrayContaining(['host: approve']), writes: 1, reasons: ['completed'], answers: ['Hallo.'] },
      { moves: expect.arrayContaining(['host: deny']), writes: 0, reasons: ['completed'], answers: ['Hallo.'] },
    ]);
  });

  it('is cancelled with its parent, whose call gets an error', async () => {
    expect(await endings('cancel')).toEqual([{ reasons: ['aborted_tools'], answers: ['error'] }]);
  });

  it('is left open when its parent closes', async () => {
    expect(await endings('close')).toEqual([{ reasons: ['aborted_tools'], answers: [] }]);
  });

  it('goes on to its answer after a pause', async () => {
    expect(await endings('background', 'continue')).toEqual([
      { reasons: ['aborted_tools', 'completed'], answers: ['Hallo.'] },
      // The child's write outlived the pause and ended late. The model must see that before the call may run again.
      { reasons: ['aborted_tools', 'completed'], answers: ['overtaken'] },
      // Paused after its text, the child is asked to go on, and its answer has both parts.
      { reasons: ['aborted_tools', 'completed'], answers: ['Hallo.Hallo.'] },
    ]);
  });

  it('is stopped with its parent, even while a cancel is under way', async () => {
    expect(await endings('stop')).toEqual([{ reasons: [], answers: [] }]);
    expect(await endings('cancel', 'stop')).toEqual([{ reasons: [], answers: [] }]);
  });
});
