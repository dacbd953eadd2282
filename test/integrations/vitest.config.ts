import { defineConfig } from 'vitest/config';

export default defineConfig({
  ssr: { resolve: { conditions: ['agentchart-source', 'node'] } },
  test: {
    include: ['test/integrations/**/*.test.ts'],
    globalSetup: ['test/integrations/support/pack.ts'],
    setupFiles: ['test/support/no-credentials.ts'],
    testTimeout: 60_000,
  },
});
