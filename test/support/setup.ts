import { afterAll, aroundEach, type RunnerTask } from 'vitest';
import { fileScope, Scope, testScopes } from './scope.js';

aroundEach((runTest, context) => {
  const scope = new Scope(context);
  context.onTestFinished(() => scope.close(hasFailed(context.task)));
  return testScopes.run(scope, runTest);
});

// oxlint-disable-next-line no-empty-pattern -- vitest reads fixture names from the first parameter
afterAll(({}, file) => fileScope.close(file.tasks.some(hasFailed)));

function hasFailed(task: RunnerTask): boolean {
  return task.result?.state === 'fail';
}
