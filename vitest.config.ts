import { defineConfig } from 'vitest/config';

export default defineConfig({
  ssr: { resolve: { conditions: ['agentchart-source', 'node'] } },
  test: {
    include: ['test/{unit,wire,paths,property,types}/**/*.test.ts'],
    setupFiles: ['test/support/no-credentials.ts'],
    testTimeout: 60_000,
  },
});
