import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // One more than the cores that CI has, since many tests spend most of their time waiting for a Lease or a timer.
    maxWorkers: 3,
    // To load the source and read the audit logs anew for each file would take minutes. So tests must restore what they mock.
    isolate: false,
    tags: [
      {
        name: 'slow',
        description: 'Long stories and random runs over what other tests check in parts. CI has no time for them.',
      },
    ],
    setupFiles: ['test/support/setup.ts'],
    projects: [
      {
        extends: true,
        test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 60_000 },
      },
      {
        extends: true,
        test: {
          name: 'integration',
          include: ['test/integration/**/*.test.ts'],
          globalSetup: ['test/support/global-setup.ts'],
          testTimeout: 120_000,
          hookTimeout: 120_000,
        },
      },
    ],
  },
});
