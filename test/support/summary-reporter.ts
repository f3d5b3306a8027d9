import type { Reporter, TestModule } from 'vitest/node';

/** Ends a run with one plain line. A file that did not load, a failed hook and a stray error each count as a failure. */
export default class SummaryReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[], unhandledErrors: readonly unknown[]): void {
    const states = modules.flatMap((module) => [...module.children.allTests()]).map((test) => test.result().state);
    const suites = modules.flatMap((module) => [module, ...module.children.allSuites()]);
    const broken = suites.filter((suite) => suite.errors().length > 0).length + unhandledErrors.length;

    const passed = states.filter((state) => state === 'passed').length;
    const failed = states.filter((state) => state === 'failed').length;
    const skipped = states.length - passed - failed;
    const line = `${passed} passed, ${failed + broken} failed${skipped > 0 ? `, ${skipped} skipped` : ''}`;
    // At exit, so that it comes after whatever other reporters and the teardown print.
    process.once('exit', () => process.stdout.write(`${line}\n`));
  }
}
