import { type Agent, type AgentOptions, createAgent, type Decision, type ModelSpec } from '../index.ts';
import { withOptions } from '../integration.ts';
import { type Arguments, DEFAULT_MODEL, isAllowed } from './arguments.ts';
import { redactSecrets } from './secrets.ts';
import { workspaceTools } from './tools.ts';
import type { OwnAgent } from './user-module.ts';

/** It names no date or path: a change would cost a resumed session its cache and thinking, and break a replay. */
const SYSTEM = `You are a coding assistant in a terminal, working in the user's current directory.
Use relative paths. Prefer read, glob and grep to bash: they need no approval.
After a bash command is interrupted, or a session is resumed, the next command runs in a new shell in the original directory.
Your replies are shown as plain text, so keep them short and use little Markdown.`;

const THINKS_ADAPTIVELY = /claude-[a-z]+-(4-[6-9]|[5-9])(?!\d)/;

/** Thinking has no text unless a summary is asked for, and older models refuse the request. */
const specOf = (model: string): ModelSpec => ({
  model,
  params: { thinking: THINKS_ADAPTIVELY.test(model) ? { type: 'adaptive', display: 'summarized' } : undefined },
});

type Wiring = Pick<AgentOptions, 'client' | 'store'>;

/** `onWrite` decides on each write that `--allow` does not cover. */
export const codingAgent = (args: Arguments, wiring: Wiring, onWrite: (name: string) => Decision): Agent =>
  createAgent({
    ...specOf(args.model ?? DEFAULT_MODEL),
    ...wiring,
    fallbackModel: args.fallbackModels.map(specOf),
    maxTurns: args.maxTurns,
    system: SYSTEM,
    tools: () => workspaceTools(process.cwd(), process.env),
    canUseTool: ({ name, effect }) => (effect === 'read' || isAllowed(args, name) ? 'allow' : onWrite(name)),
    afterToolUse: redactSecrets(process.env),
  });

/** The user's agent as their program would run it, but for what the flags name. */
export function adopt(
  { agent, options }: OwnAgent,
  { model, fallbackModels, maxTurns }: Arguments,
  wiring: Wiring,
): Agent {
  const redact = redactSecrets(process.env);
  return withOptions(agent, {
    ...wiring,
    ...(model && { model }),
    ...(fallbackModels.length > 0 && { fallbackModel: fallbackModels }),
    ...(maxTurns && { maxTurns }),
    async afterToolUse(call) {
      const { content } = redact(call);
      const own = await options.afterToolUse?.({ ...call, content });
      return { content: own?.content ?? content, isError: own?.isError };
    },
  });
}
