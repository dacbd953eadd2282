// What the mock API sends for each workload, and what a contestant must have done by the end.
// A reply is a list of blocks: { text, deltas } or { tool, input, deltaSize }, with `paceMs` between its deltas.
const WORD = 'word ';
export const RESULT = 'A line of a file, as a tool returns it.\n'.repeat(50);

const text = (deltas, paceMs) => ({ text: WORD, deltas, paceMs });
const done = [text(1)];

export const workloads = {
  text: {
    title: (n) => `${n.toLocaleString('en')} text deltas`,
    size: 40_000,
    reply: (n) => [text(n)],
    expected: (n) => ({ characters: n * WORD.length, calls: 0 }),
  },
  input: {
    title: (n) => `${n / 1000} kB tool input in 16-character deltas`,
    size: 200_000,
    reply: (n, round) => (round > 0 ? done : [{ tool: 'write', input: { content: 'x'.repeat(n) }, deltaSize: 16 }]),
    expected: (n) => ({ characters: WORD.length, calls: 1, inputCharacters: n }),
  },
  rounds: {
    title: (n) => `${n} tool rounds with 2 kB results`,
    size: 150,
    reply: (n, round) =>
      round < n ? [text(4), { tool: 'read', input: { path: `src/file-${round}.ts` }, deltaSize: 16 }] : done,
    expected: (n) => ({ characters: (4 * n + 1) * WORD.length, calls: n }),
  },
  sessions: {
    title: (n) => `${n} sessions at once, a delta every 50 ms each`,
    size: 200,
    sessions: (n) => n,
    reply: () => [text(60, 50)],
    expected: (n) => ({ characters: n * 60 * WORD.length, calls: 0 }),
  },
  batches: {
    title: (n) => `${n} rounds of four reads and two writes`,
    size: 40,
    reply: (n, round) =>
      round < n
        ? ['read', 'read', 'read', 'read', 'write', 'write'].map((tool, at) => ({
            tool,
            input: { path: `src/file-${round}-${at}.ts` },
            deltaSize: 16,
          }))
        : done,
    expected: (n) => ({ characters: WORD.length, calls: 6 * n }),
  },
  answers: {
    title: (n) => `${n} sessions at once, each one answer of 20 deltas in Chinese`,
    size: 300,
    sessions: (n) => n,
    reply: () => [{ text: '你好，世界', deltas: 20 }],
    expected: (n) => ({ characters: n * 100, calls: 0 }),
  },
  reads: {
    title: (n) => `${n} reads under a paced stream`,
    size: 5,
    clock: 'wall',
    toolMs: 300,
    reply: (n, round) =>
      round > 0
        ? done
        : Array.from({ length: n }, (_, at) => ({
            tool: 'read',
            input: { path: `src/some/folder/file-${at}.ts` },
            deltaSize: 4,
            paceMs: 20,
          })),
    expected: (n) => ({ characters: WORD.length, calls: n }),
  },
  start: {
    title: () => 'Import and first answer',
    size: 20,
    clock: 'wall',
    fresh: true,
    reply: (n) => [text(n)],
    expected: (n) => ({ characters: n * WORD.length, calls: 0 }),
  },
};

export const MODEL = 'claude-sonnet-4-6';
export const SCHEMA = { type: 'object', properties: { path: { type: 'string' }, content: { type: 'string' } } };

/** The tools and the text sink that every contestant is given, and what they counted. */
export function jobFor(name) {
  const { toolMs } = workloads[name];
  const counts = { characters: 0, calls: 0 };
  const run = async ({ content }) => {
    counts.calls += 1;
    if (content) counts.inputCharacters = content.length;
    if (toolMs) await new Promise((resolve) => setTimeout(resolve, toolMs));
    return RESULT;
  };
  return { counts, run, onText: (delta) => void (counts.characters += delta.length) };
}
