import { AsyncLocalStorage } from 'node:async_hooks';
import type { TestContext } from 'vitest';

type Cleanup = () => unknown;

/** What one test, or one file's `beforeAll`, has started. */
export class Scope {
  readonly test: TestContext | undefined;
  readonly #cleanups: Cleanup[] = [];
  readonly #reports: (() => string)[] = [];

  constructor(test?: TestContext) {
    this.test = test;
  }

  /** Cleanups run last first. One that throws fails the test, and the others still run. */
  defer(cleanup: Cleanup): void {
    this.#cleanups.push(cleanup);
  }

  /** Text to print if the test fails. */
  reportOnFailure(report: () => string): void {
    this.#reports.push(report);
  }

  async close(failed: boolean): Promise<void> {
    const errors: unknown[] = [];
    for (const cleanup of this.#cleanups.splice(0).toReversed()) {
      try {
        await cleanup();
      } catch (error) {
        errors.push(error);
      }
    }
    if (failed || errors.length > 0) for (const report of this.#reports) console.error(report());
    if (errors.length > 0) throw errors.length === 1 ? errors[0] : new AggregateError(errors, 'cleanups failed');
  }
}

// Vitest's global onTestFinished cannot tell concurrent tests apart; the async context can.
export const testScopes = new AsyncLocalStorage<Scope>();
export const fileScope = new Scope();

export function currentScope(): Scope {
  return testScopes.getStore() ?? fileScope;
}

/** Runs `cleanup` when the calling test ends; outside a test, when the file does. */
export function defer(cleanup: Cleanup): void {
  currentScope().defer(cleanup);
}
