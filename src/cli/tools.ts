import type { BetaRunnableTool } from '@anthropic-ai/sdk/lib/tools/BetaRunnableTool';
import {
  betaBashTool,
  betaEditTool,
  betaGlobTool,
  betaGrepTool,
  betaReadTool,
  betaWriteTool,
} from '@anthropic-ai/sdk/tools/agent-toolset/node';
import type { AnyTool } from '../index.ts';
import { shellEnvironment } from './secrets.ts';

/** An abort kills the SDK's shell, which then refuses every command until a call restarts it. */
function restartingAfterAbort(bash: BetaRunnableTool): BetaRunnableTool {
  let wasKilled = false;
  return {
    ...bash,
    async run(input: object, context) {
      const call = wasKilled ? { ...input, restart: true } : input;
      try {
        return await bash.run(call, context);
      } finally {
        wasKilled = context?.signal?.aborted === true;
      }
    },
  };
}

export function workspaceTools(workdir: string, env: NodeJS.ProcessEnv): AnyTool[] {
  // One object for all, which is how `read` may open the files where `bash` saves long output.
  const context = { workdir, env: shellEnvironment(env) };
  return [
    { ...betaReadTool(context), effect: 'read' },
    { ...betaGlobTool(context), effect: 'read' },
    { ...betaGrepTool(context), effect: 'read' },
    betaWriteTool(context),
    betaEditTool(context),
    { ...restartingAfterAbort(betaBashTool(context)), cancelsSiblings: true },
  ];
}
