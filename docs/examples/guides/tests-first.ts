import { execFile } from 'node:child_process';
import { betaEditTool, betaReadTool } from '@anthropic-ai/sdk/tools/agent-toolset/node';
import { createAgent, query } from 'agentchart';
import { createActor } from 'xstate';

const workdir = process.cwd();

const agent = createAgent({
  model: 'claude-opus-5-6',
  tools: [{ ...betaReadTool({ workdir }), effect: 'read' }, betaEditTool({ workdir })],
  maxReviews: 5,
  reviewAnswer: ({ signal }) =>
    new Promise((done) => {
      execFile(process.execPath, ['--test'], { signal }, (failed, report) =>
        done(failed ? { retry: `The tests still fail:\n${report.slice(-4000)}` } : undefined),
      );
    }),
});

for await (const event of query(createActor(agent).start(), 'Fix the bug in sum.mjs.')) {
  if (event.type === 'result') console.log(event.error?.message ?? event.text);
}
