export const PROMPT_ID = 'once';
export const SESSION_ID = 'session';
export const QUERY_UUID = 'query';

const prompt =
  (more) =>
  ({ uuid }) => ({ type: 'prompt', content: 'Go.', uuid, ...more });
const follow =
  (id) =>
  ({ uuid }) => ({ type: 'follow', uuid, id });
const plain = (command) => () => command;
const answer =
  (command) =>
  ({ pending = 'nobody' }) => ({ ...command, toolUseId: pending });

/** What a host can send. The oracle is told which commands are `invalid`; the charts must find out. */
export const COMMANDS = {
  prompt: prompt({}),
  steer: prompt({ delivery: 'steer' }),
  interrupt: prompt({ delivery: 'interrupt' }),
  'prompt with an id': prompt({ id: PROMPT_ID }),
  'blank prompt': prompt({ content: ' ', invalid: 'invalid_prompt' }),
  follow: follow(),
  'follow the id': follow(PROMPT_ID),
  withdraw: ({ lastUuid }) => ({ type: 'withdraw', uuid: lastUuid }),
  'withdraw the query': plain({ type: 'withdraw', uuid: QUERY_UUID }),
  cancel: plain({ type: 'abort' }),
  'abort to interrupt': plain({ type: 'abort', reason: 'interrupt' }),
  background: plain({ type: 'abort', reason: 'background' }),
  close: plain({ type: 'close' }),
  continue: plain({ type: 'continue' }),
  compact: plain({ type: 'compact' }),
  configure: plain({ type: 'configure', model: 'other' }),
  'configure tools': plain({ type: 'configure', model: 'tooled', tools: ['read'] }),
  'configure an unknown tool': plain({ type: 'configure', tools: ['unknown'] }),
  'bad configure': plain({ type: 'configure', model: '', invalid: 'configuration' }),
  approve: answer({ type: 'approve' }),
  'approve the write': plain({ type: 'approve', toolUseId: 'write_0' }),
  edit: answer({ type: 'approve', input: { path: 'edited' } }),
  deny: answer({ type: 'deny', message: 'No.' }),
  respond: answer({ type: 'respond', output: 'Yes.' }),
  'respond with an error': answer({ type: 'respond', error: 'Away.' }),
  'respond to the stored call': plain({ type: 'respond', toolUseId: 'ask_0', output: 'Yes.' }),
  'bad respond': answer({ type: 'respond', invalid: 'configuration' }),
  note: plain({ type: 'note', content: 'Mind.' }),
  toggle: plain({ type: 'playbook', event: { type: 'toggle' } }),
  'bad move': plain({ type: 'playbook', event: { type: 'go' }, invalid: 'configuration' }),
  rewind: plain({ type: 'rewind', before: 'the first prompt' }),
  'bad rewind': plain({ type: 'rewind', invalid: 'configuration' }),
  'blank note': plain({ type: 'note', content: ' ', invalid: 'configuration' }),
  'bad approve': answer({ type: 'approve', input: 1n, invalid: 'configuration' }),
  'bad deny': answer({ type: 'deny', message: 7, invalid: 'configuration' }),
};
