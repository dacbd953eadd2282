import { type ModelRequest, type Step, toolUse } from 'agentchart/testing';

export const COMPLAINT = 'I am ada@example.com. Order A-42 arrived broken, so please refund it.';
export const PROTEST = 'That is not the whole sum. I want to speak to a person.';

const refund = (): Step => [toolUse('refund', { orderId: 'A-42', amount: 80 })];

/** What follows the result of each call. */
const NEXT: Record<string, (result: string) => Step> = {
  verify: () => [toolUse('to_billing')],
  to_billing: () => [toolUse('look_up', { orderId: 'A-42' })],
  look_up: refund,
  refund(result) {
    if (result.includes('The tools that you have now: verify'))
      return [toolUse('verify', { email: 'ada@example.com' })];
    return /Refunded \d+\.$/.exec(result)?.[0] ?? 'I could not finish the refund.';
  },
  escalate: () => 'A colleague will write to you about order A-42.',
};

/** An eager model, which tries to refund first. It goes by the history alone, so it carries on after a restart. */
export function script({ messages }: ModelRequest): Step {
  const [last, before] = messages.filter(({ role }) => role !== 'system').toReversed();
  const blocks = [before?.content ?? [], last?.content ?? []].flat().filter((block) => typeof block !== 'string');
  const result = blocks.at(-1);
  const next = result?.type === 'tool_result' && NEXT[String(blocks.find(({ type }) => type === 'tool_use')?.name)];
  if (next) return next(String(result.content));
  return String(result?.text).includes('a person')
    ? [toolUse('escalate', { reason: 'Asked for a person.' })]
    : refund();
}
