import { currentScope } from './scope.js';

/** Gives what a test needs of the machine. If that fails with a `Lack`, the test is skipped; under CI=true, it fails. */
export async function orSkip<T>(need: Promise<T>, Lack: new () => Error, reason: string): Promise<T> {
  try {
    return await need;
  } catch (error) {
    const { test } = currentScope();
    if (!(error instanceof Lack) || process.env.CI === 'true' || test === undefined) throw error;
    console.warn(`Skipped: ${error.message}`);
    return test.skip(reason);
  }
}
