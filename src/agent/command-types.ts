import { COMMANDS } from '../../machines/agent/inbox.ts';
import type { AgentCommand } from '../../machines/contract/commands.ts';

type Type = (typeof COMMANDS)[number];

const INTERNAL: Record<Exclude<Type, AgentCommand['type']>, true> = {
  follow: true,
  restore: true,
  'answer.accepted': true,
};

/** The type of each command that a host may send. */
export const COMMAND_TYPES: readonly AgentCommand['type'][] = /* @__PURE__ */ COMMANDS.filter(
  (type): type is AgentCommand['type'] => !(type in INTERNAL),
);
