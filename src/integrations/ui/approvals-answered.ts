/**
 * For `useChat`'s `sendAutomaticallyWhen`. The AI SDK's own test also waits for every other call of the step to end,
 * which never happens when they wait behind the one that asks, or when that one belongs to a sub-agent.
 */
export function approvalsAnswered(chat: {
  messages: readonly { parts: readonly { type: string; state?: unknown }[] }[];
}): boolean {
  const states = chat.messages.at(-1)?.parts.map(({ state }) => state) ?? [];
  return states.includes('approval-responded') && !states.includes('approval-requested');
}
