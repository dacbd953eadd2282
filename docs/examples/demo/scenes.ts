import type { AgentEvent, AgentOptions } from 'agentchart';
import { faults, pause, reply, type Step, type StepContext, toolUse, unclosed } from 'agentchart/testing';
import { deskTools, refunds } from './refunds.ts';

export interface Scene {
  title: string;
  prompt: string;
  steps: ((context: StepContext) => Step)[];
  /** The scene has a session of its own, with these options. */
  options?: Pick<AgentOptions, 'tools' | 'playbook'>;
  abortOn?: (event: AgentEvent) => boolean;
}

/** The scripted answer is made from what the real tool returned. */
function where({ results }: StepContext): string {
  const found = String(results.at(-1)?.content).match(/^machines\/turn\/[^:]+:\d+/m);
  return found ? `It is declared at ${found[0]}.` : 'I could not find it.';
}

export function scenes(paceMs: number): Scene[] {
  const paced = { paceMs, deltaSize: 6 };
  const search = (pattern: string) => toolUse('grep', { pattern: `^ *${pattern}: {` });
  const answer = (context: StepContext) => reply(where(context), paced);
  const refund = toolUse('refund', { order: 'A-42' });
  return [
    {
      title: 'A normal round',
      prompt: 'Where is the toolExecuting state?',
      steps: [() => reply([search('toolExecuting'), 'That search runs while I am still writing this.'], paced), answer],
    },
    {
      title: 'A cut stream: tombstones, then the streaming fallback',
      prompt: 'And streamingFallback?',
      steps: [
        () => faults.cut(['Let me look.', search('streamingFallback'), unclosed('While that runs, I')], paced),
        () => reply([pause(paceMs * 20), 'Searching.', search('streamingFallback')]),
        answer,
      ],
    },
    {
      title: 'Overload: the model fallback',
      prompt: 'And modelFallback?',
      steps: [
        faults.overloaded,
        faults.overloaded,
        faults.overloaded,
        () => reply([search('modelFallback')], paced),
        answer,
      ],
    },
    {
      title: 'An abort, with its synthesised result',
      prompt: 'And aborted?',
      steps: [() => reply(['One moment.', search('aborted'), pause(60_000)], paced)],
      abortOn: (event) => event.type === 'assistant' && event.message.content[0].type === 'tool_use',
    },
    {
      title: 'A playbook: no refund before the customer is verified, and no second one',
      prompt: 'I am ada@example.com. Refund order A-42.',
      options: { tools: deskTools, playbook: refunds },
      steps: [
        () => reply(['At once.', refund], paced),
        () =>
          reply(
            ['I have to verify you first.', toolUse('verify', { email: 'ada@example.com' }), refund, refund],
            paced,
          ),
        () => reply('Order A-42 is refunded.', paced),
      ],
    },
  ];
}
