import { execFile } from 'node:child_process';
import { defineTool } from 'agentchart';
import { z } from 'zod';

export const grep = defineTool({
  name: 'grep',
  description: 'Search the files in this folder',
  inputSchema: z.object({ pattern: z.string() }),
  effect: 'read', // so it starts while the model is still writing
  run: ({ pattern }, { signal }) => {
    const args = ['grep', '--no-index', '--exclude-standard', '-nIe', pattern];
    return new Promise((done) => execFile('git', args, { signal }, (_, found, problem) => done(found || problem)));
  },
});
