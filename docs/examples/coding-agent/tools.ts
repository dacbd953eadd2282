import { execFile } from 'node:child_process';
import { betaEditTool, betaReadTool } from '@anthropic-ai/sdk/tools/agent-toolset/node';
import { defineTool } from 'agentchart';
import { z } from 'zod';

export function codingTools(workdir: string) {
  const runTests = defineTool({
    name: 'run_tests',
    description: "Run the project's tests",
    inputSchema: z.object({}),
    effect: 'idempotent',
    run: (_, { signal }) =>
      new Promise<string>((passed, failed) => {
        execFile(process.execPath, ['--test'], { cwd: workdir, signal }, (error, report) =>
          error ? failed(new Error(report.slice(-4000))) : passed('The tests pass.'),
        );
      }),
  });
  return [{ ...betaReadTool({ workdir }), effect: 'read' as const }, betaEditTool({ workdir }), runTests];
}
