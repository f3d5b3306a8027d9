import type { ApiServer } from '../../hack/lib/api-server.js';
import type { ChildOptions } from '../../hack/lib/child.js';
import { redactCredentials } from '../../hack/lib/credentials.js';
import { getProgram, MissingProgram, type Program } from '../../hack/lib/programs.js';
import { IsolatedProcess, MAIN } from '../../hack/lib/tunebridge.js';
import { currentScope } from './scope.js';

const REPORTED_LINES = 200;

export interface Outcome {
  /** Null after a fatal signal. */
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export type ProcessOptions = Pick<ChildOptions, 'env' | 'input' | 'cwd'>;

/**
 * Starts a program in a clean environment, and kills it when the test ends.
 * Its output is printed if the test fails, and fails the test if it holds a credential.
 */
export function startProcess(command: string, args: readonly string[], options?: ProcessOptions): IsolatedProcess {
  const child = new IsolatedProcess(command, args, options);
  const title = redactCredentials([child.name, ...args].join(' '));
  const scope = currentScope();
  // Named here, because vitest may file console output under another test that runs at the same time.
  const owner = scope.test?.task.name ?? 'this file';
  scope.reportOnFailure(() => `--- ${owner}: ${title}\n${redactCredentials(child.lastLines(REPORTED_LINES))}`);
  scope.defer(async () => {
    await child.kill();
    const output = `${child.stdout}\n${child.stderr}`;
    if (redactCredentials(output) === output) return;
    const leak = output.split('\n').find((line) => redactCredentials(line) !== line) ?? '';
    throw new Error(`${title} printed a credential:\n${redactCredentials(leak)}`);
  });
  return child;
}

/** As `startProcess`, and waits for the end. */
export async function runProcess(command: string, args: readonly string[], options?: ProcessOptions): Promise<Outcome> {
  const child = startProcess(command, args, options);
  const code = await child.exited;
  return { code, stdout: child.stdout, stderr: child.stderr };
}

export function startTunebridge(args: readonly string[], options?: ProcessOptions): IsolatedProcess {
  return startProcess(process.execPath, [MAIN, ...args], options);
}

export function tunebridge(args: readonly string[], options?: ProcessOptions): Promise<Outcome> {
  return runProcess(process.execPath, [MAIN, ...args], options);
}

/** The path of a program. If it cannot be had, the calling test is skipped; under CI=true, it fails. */
export async function needProgram(program: Program): Promise<string> {
  const { test } = currentScope();
  if (test === undefined) throw new Error('call needProgram inside a test, so that the test can be skipped');
  try {
    return await getProgram(program);
  } catch (error) {
    if (!(error instanceof MissingProgram) || process.env.CI === 'true') throw error;
    console.warn(`Skipped: ${error.message}`);
    return test.skip(`needs ${program}`);
  }
}

/** Runs Kubernetes' own controllers against a server until the test ends. Name them with `--controllers`. */
export async function startControllerManager(
  server: Pick<ApiServer, 'kubeconfigFile'>,
  flags: readonly string[],
): Promise<void> {
  const common = [`--kubeconfig=${server.kubeconfigFile()}`, '--leader-elect=false', '--secure-port=0'];
  startProcess(await needProgram('kube-controller-manager'), [...common, ...flags]);
}
