import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createAgent, defineTool, query } from 'agentchart';
import { createActor } from 'xstate';

const build = defineTool({
  name: 'build',
  description: 'Build the project. It takes a while.',
  inputSchema: { type: 'object' },
  background: true,
  timeoutMs: 30 * 60_000,
  run: (_, { signal }) => promisify(execFile)(process.execPath, ['--run', 'build'], { signal }),
});

const actor = createActor(createAgent({ model: 'claude-sonnet-5-6', tools: [build] })).start();

for await (const event of query(actor, 'Build the project, and draft the release notes meanwhile.')) {
  if (event.type === 'late_outcome') console.log(event.name, event.isError ? 'failed' : 'succeeded');
  if (event.type === 'result') console.log(event.error?.message ?? event.text);
}
