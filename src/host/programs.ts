import { execFile } from 'node:child_process';
import { printable } from '../runtime/errors.js';
import type { HostRoot } from './root.js';

export interface RunOptions {
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
  /** Added to our own environment. */
  readonly env?: Readonly<Record<string, string>>;
}

/** Runs `systemctl` and `modprobe` for the node. No shell is involved. */
export class HostPrograms {
  readonly #root: HostRoot;
  readonly #prefix: readonly string[];

  /** `prefix` is a command, such as `nsenter --target 1 --mount`, that runs its arguments on the node. */
  constructor(root: HostRoot, prefix: readonly string[] = []) {
    this.#root = root;
    this.#prefix = prefix;
  }

  /**
   * The folder that a program must be pointed at to act on the node, and not on the machine that it runs on.
   * It is absent where the two are the same.
   */
  get foreignRoot(): string | undefined {
    return this.#prefix.length > 0 || this.#root.folder === '/' ? undefined : this.#root.folder;
  }

  /** Resolves to the standard output. Any end but exit code 0 rejects, with the program's own words. */
  run(program: string, args: readonly string[], { timeoutMs, signal, env }: RunOptions): Promise<string> {
    const [command = program, ...rest] = [...this.#prefix, program, ...args];
    const options = { timeout: timeoutMs, killSignal: 'SIGKILL', signal, env: { ...process.env, ...env } } as const;
    return new Promise((resolve, reject) => {
      execFile(command, rest, options, (error, stdout, stderr) => {
        if (error === null) return resolve(stdout);
        const silent = error.killed ? 'it did not finish in time' : `it ended with ${error.signal ?? error.code}`;
        const cause = error.code === 'ENOENT' ? `${command} is not on the agent's PATH` : printable(stderr) || silent;
        reject(new Error(`${printable([program, ...args].join(' '))} failed: ${cause}`));
      });
    });
  }
}
