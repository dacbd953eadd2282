import { checkPlaybook } from 'agentchart/testing';
import { desk } from './playbook.ts';
import { deskTools } from './tools.ts';

const report = await checkPlaybook(desk, {
  tools: deskTools(() => {}),
  rules: {
    'No refund before the customer is verified': { never: 'tool.refund.start', before: 'tool.verify.done' },
    'One refund at most': { atMostOnce: 'refund' },
    'Never more than the order cost': { never: ({ after: { context } }) => context.refunded > 80 },
  },
  samples: {
    verify: { outputs: [{ customer: 'customer-1' }, { customer: null }] },
    look_up: { outputs: ['customer-1', 'customer-2'].map((customer) => ({ id: 'A-42', customer, total: 80 })) },
    refund: { inputs: [80, 81].map((amount) => ({ orderId: 'A-42', amount })) },
    escalate: { inputs: [{ reason: 'Angry.' }] },
  },
});

console.log(report.verdict, ...report.limits);
for (const { message, steps } of report.findings) console.log([message, ...steps].join('\n  '));
process.exitCode = report.findings.length > 0 ? 1 : 0;
