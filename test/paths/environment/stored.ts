import { PROMPT_ID } from './commands.ts';
import { callTo, requestFor, TOOLS } from './tools.ts';

const queued = (uuid, id) => ({
  type: 'queued',
  prompt: { uuid, ...(id && { id }), content: [{ type: 'text', text: 'Go.' }], delivery: 'queue' },
});

const moved = (value, more) => ({ type: 'moved', from: 'open', state: { value, context: {} }, cause: 'tool', ...more });

function entriesOfCall({ name, admitted, asked, answer, requested, response, started, settled }) {
  const call = callTo(name, 0);
  const result = { type: 'tool_result', tool_use_id: call.id, content: `${name} ran` };
  const background = TOOLS[name].answeredBy === 'background';
  return [
    asked && { type: 'asked', request: requestFor(call) },
    answer && { type: 'answered', toolUseId: call.id, answer },
    requested && {
      type: 'asked',
      request: { kind: 'tool', ...requestFor({ ...call, ...(answer?.input && { input: answer.input }) }) },
    },
    response && { type: 'answered', kind: 'tool', toolUseId: call.id, answer: response },
    started && { type: 'started', toolUseId: call.id, effect: TOOLS[name].effect },
    admitted && {
      type: 'admitted',
      call: { toolUseId: call.id, name, input: {}, isRead: TOOLS[name].effect === 'read' },
    },
    admitted && moved('busy', { toolUseId: call.id }),
    settled && { type: 'settled', uuid: `stored result of ${name}`, result, ...(background && { background }) },
  ];
}

/** The journal of an actor that died after its prompt, or after a reply with the given `calls` or `stopReason`. */
export function storedJournal(stored) {
  const { calls = [], stopReason = calls.length > 0 && 'tool_use', proposed, ended, waiting, imported } = stored;
  if (stored.isEmpty) return [];
  const content = [{ type: 'text', text: 'Hallo.' }, ...calls.map(({ name }) => callTo(name, 0))];
  if (imported) {
    const prompt = { role: 'user', content: [{ type: 'text', text: 'Go.' }] };
    return [{ type: 'seeded', messages: [prompt, { role: 'assistant', content }] }];
  }
  return [
    queued('stored prompt', PROMPT_ID),
    { type: 'delivered', uuid: 'stored prompt' },
    stopReason && {
      type: 'replied',
      uuids: content.map((_, at) => `stored ${at}`),
      content,
      model: 'main',
      stopReason,
    },
    ...calls.flatMap(entriesOfCall),
    stored.playbook && moved(stored.playbook),
    proposed && { type: 'proposed', text: 'Hallo.', answerFrom: 0 },
    ended && { type: 'ended', ...ended },
    waiting && queued('prompt 0'),
  ].filter(Boolean);
}
