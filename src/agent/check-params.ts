import type { ModelSpec } from '../anthropic/models.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import type { Toolset } from '../tools/toolset.ts';

type Spec = ModelSpec & { maxTokens: number };

/** Under this beta the budget is for a whole turn, which may span many replies. */
const INTERLEAVED = 'interleaved-thinking-2025-05-14';

export function checkBudget({ model, maxTokens, params: { thinking, betas } = {} }: Spec): void {
  if (thinking?.type === 'enabled' && thinking.budget_tokens >= maxTokens && !betas?.includes(INTERLEAVED))
    throw new ConfigurationError(
      `params.thinking.budget_tokens (${thinking.budget_tokens}) must be below maxTokens (${maxTokens}) for ${model}, unless params.betas has ${INTERLEAVED}`,
    );
}

function checkChoice({ params: { tool_choice: choice, mcp_servers: servers } = {} }: Spec, toolset: Toolset): void {
  if (choice?.type !== 'tool' || toolset.has(choice.name)) return;
  // Only the API knows the members of a toolset or an MCP server.
  if (servers?.length || toolset.values().some(({ definition }) => !('name' in definition))) return;
  throw new ConfigurationError(
    `params.tool_choice names "${choice.name}", which the agent does not have. It has: ${[...toolset.keys()].join(', ') || 'none'}`,
  );
}

/** Refuses `params` with which the API would refuse every request. A factory's tools are not known yet. */
export function checkParams(spec: Spec, toolset: Toolset | undefined): void {
  checkBudget(spec);
  if (toolset) checkChoice(spec, toolset);
}
