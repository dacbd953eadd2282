import { defineConfig } from 'vitest/config';

export default defineConfig({
  ssr: { resolve: { conditions: ['agentchart-source', 'node'] } },
  test: {
    include: ['test/browser/**/*.test.ts'],
    setupFiles: ['test/support/no-credentials.ts'],
    fileParallelism: false,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000 } },
  },
});
