import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { basename } from 'node:path';
import { ownChild } from './owned.js';

export interface ChildOptions {
  /** The whole environment; by default, this process's. */
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
  readonly input?: string | Uint8Array;
  /** Keeps only the end of each stream, for servers that log without bound. */
  readonly keepChars?: number;
}

/** A running program that cannot outlive this process, with its output. */
export class Child {
  /** The exit code, or null after a fatal signal. Resolves once all output is read, and never rejects. */
  readonly exited: Promise<number | null>;
  readonly name: string;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #output = { stdout: '', stderr: '' };
  #running = true;

  constructor(command: string, args: readonly string[], options: ChildOptions = {}) {
    const { env, cwd, input, keepChars } = options;
    this.name = basename(command);
    this.#process = spawn(command, args, { env, cwd });
    ownChild(this.#process);

    for (const stream of ['stdout', 'stderr'] as const) {
      this.#process[stream].setEncoding('utf8').on('data', (text: string) => {
        const all = this.#output[stream] + text;
        this.#output[stream] = keepChars === undefined ? all : all.slice(-keepChars);
      });
    }
    this.#process.on('error', (error) => {
      this.#output.stderr += `${error.message}\n`;
    });
    // A program is free to exit without reading its input.
    this.#process.stdin.on('error', () => {}).end(input);
    this.exited = new Promise((resolve) => {
      this.#process.once('close', (code) => {
        this.#running = false;
        resolve(code);
      });
    });
  }

  get pid(): number {
    if (this.#process.pid === undefined) throw new Error(`${this.name} did not start`);
    return this.#process.pid;
  }

  get running(): boolean {
    return this.#running;
  }

  get stdout(): string {
    return this.#output.stdout;
  }

  get stderr(): string {
    return this.#output.stderr;
  }

  signal(signal: NodeJS.Signals): void {
    this.#process.kill(signal);
  }

  /** Sends SIGTERM and gives the exit code. */
  stop(): Promise<number | null> {
    this.signal('SIGTERM');
    return this.exited;
  }

  async kill(): Promise<void> {
    this.signal('SIGKILL');
    await this.exited;
  }

  lastLines(count = 20): string {
    return `${this.stdout}${this.stderr}`.trimEnd().split('\n').slice(-count).join('\n');
  }
}

/** Runs a program to its end, and throws with the end of its output unless it succeeds. */
export async function mustRun(command: string, args: readonly string[], options?: ChildOptions): Promise<void> {
  const child = new Child(command, args, options);
  const code = await child.exited;
  if (code !== 0) throw new Error(`${child.name} failed (exit ${code}):\n${child.lastLines()}`);
}
