import { checkPlaybook } from 'agentchart/testing';
import { planThenAct } from './playbook.ts';
import { codingTools } from './tools.ts';

const report = await checkPlaybook(planThenAct, {
  tools: codingTools('.'),
  rules: {
    'No edit without a plan': { never: 'tool.edit.start', before: 'begin_work', since: 'replan' },
    'No finishing until the tests have passed': {
      never: 'agent.finish',
      before: 'tool.run_tests.done',
      since: 'tool.edit.start',
    },
  },
});

console.log(report.verdict, ...report.limits);
for (const { message, steps } of report.findings) console.log([message, ...steps].join('\n  '));
process.exitCode = report.findings.length > 0 ? 1 : 0;
