import { once } from 'node:events';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { defineTool } from '../../src/index.ts';

const OUTCOMES = {
  ok: () => 'ok',
  slow: () => setImmediate('ok'),
  throws: () => Promise.reject(new Error('')),
  long: () => 'line\n'.repeat(4000),
  blank: () => [{ type: 'text', text: ' ' }],
  image: () => [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } }],
  cyclic: () => globalThis,
  surrogate: () => 'cut \ud83d',
  hangs: async ({ signal }) => {
    if (!signal.aborted) await once(signal, 'abort');
    throw signal.reason;
  },
  deaf: async ({ progress }) => progress(await setTimeout(8, 'late')),
  progress: async ({ progress }) => {
    progress(1);
    progress(await setImmediate(2));
  },
};

const BEHAVIOURS = {
  read: { effect: 'read' },
  write: { effect: 'write' },
  idempotent: { effect: 'idempotent' },
  concurrent: { effect: 'write', concurrent: true },
  shell: { effect: 'write', cancelsSiblings: true },
};

const inputSchema = { type: 'object', properties: { serial: { type: 'number' } }, required: ['serial'] };

/** A call's input says how it behaves. */
export const toolsThat = (onRun) =>
  Object.entries(BEHAVIOURS).map(([name, behaviour]) =>
    defineTool({
      name,
      inputSchema,
      ...behaviour,
      run(input, context) {
        onRun({ ...input, effect: behaviour.effect, toolUseId: context.toolUseId });
        return OUTCOMES[input.outcome](context);
      },
    }),
  );

export function canUseTool({ input: { policy } }) {
  if (policy === 'throws') throw new Error('The policy broke');
  return policy === 'allow' || policy === 'deny' ? policy : 'ask';
}

export function answerTo({ toolUseId, input }) {
  if (input.policy === 'refuse') return { type: 'deny', toolUseId, message: 'No' };
  const edited = { edit: { ...input, outcome: 'ok' }, badEdit: { serial: 'x' } }[input.policy];
  return { type: 'approve', toolUseId, input: edited };
}
