import type { AgentCommand } from '../../index.ts';
import { COMMAND_TYPES, problemWith } from '../../integration.ts';

/** Every command of the agent but `close`, as far as it is JSON. One with a `uuid` can be sent again. */
export type SessionCommand =
  | Exclude<AgentCommand, { type: 'configure' | 'abort' | 'close' }>
  | (Omit<Extract<AgentCommand, { type: 'configure' }>, 'tools'> & { tools?: readonly string[] })
  | { type: 'abort'; reason?: 'user-cancel' };

const TYPES: readonly string[] = COMMAND_TYPES.filter((type) => type !== 'close');

function survivesJson(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value === 'function' || typeof value === 'symbol') return false;
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return true;
  return [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

/** A command reaches the worker as JSON, through a table. */
function problemWithStoring(command: SessionCommand): string | undefined {
  const isConfigure = command.type === 'configure';
  if (isConfigure && command.tools?.some((tool) => typeof tool !== 'string')) {
    return '"tools" must hold only names. Give the tools themselves to the worker\'s agent';
  }
  let problem: string | undefined;
  JSON.stringify({ ...command }, function (this: Record<string, unknown>, key, value: unknown) {
    if (isConfigure && key === 'authorization_token')
      problem ??= "a token belongs in the params of the worker's agent, which are not stored";
    if (!survivesJson(this[key])) problem ??= `"${key}" is not JSON`;
    return survivesJson(this[key]) ? value : undefined;
  });
  return problem;
}

/** An actor would ignore most of these without a word, and its sender is far away. */
export function problemWithCommand(command: SessionCommand): string | undefined {
  if (!TYPES.includes(command?.type)) return `"type" must be one of ${TYPES.join(', ')}`;
  if (command.type === 'abort' && (command.reason ?? 'user-cancel') !== 'user-cancel') {
    return 'an abort\'s "reason" must be user-cancel. To interrupt, send a prompt with that delivery';
  }
  const isAnswer = command.type === 'approve' || command.type === 'deny' || command.type === 'respond';
  if (isAnswer && typeof command.toolUseId !== 'string') return '"toolUseId" must be a string';
  const uuid = 'uuid' in command ? command.uuid : undefined;
  if ((command.type === 'withdraw' || uuid !== undefined) && typeof uuid !== 'string') return '"uuid" must be a string';
  return problemWith(command) ?? problemWithStoring(command);
}
