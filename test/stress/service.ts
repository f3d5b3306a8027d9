import { redactCredentials } from '../../hack/lib/credentials.js';
import { IsolatedProcess } from '../../hack/lib/tunebridge.js';

/** A program that is started again after a kill, as a pod's is. It keeps the output of every run. */
export class Service {
  readonly #runs: IsolatedProcess[] = [];
  #current: IsolatedProcess | undefined;

  constructor(
    readonly name: string,
    readonly command: (...flags: string[]) => [string, string[]],
  ) {}

  /** Does nothing while it runs. */
  start(): void {
    if (this.#current?.running) return;
    this.#current = new IsolatedProcess(...this.command());
    this.#runs.push(this.#current);
  }

  async end(signal: 'SIGKILL' | 'SIGTERM'): Promise<void> {
    const run = this.#current;
    this.#current = undefined;
    run?.signal(signal);
    await run?.exited;
  }

  async runOnce(...flags: string[]): Promise<void> {
    const run = new IsolatedProcess(...this.command(...flags));
    this.#runs.push(run);
    if ((await run.exited) !== 0) throw new Error(`${this.name} ${flags.join(' ')} failed:\n${run.lastLines()}`);
  }

  /** It ended, though nobody ended it. */
  get hasDied(): boolean {
    return this.#current?.running === false;
  }

  get hasLeaked(): boolean {
    return this.#runs.some(({ stdout, stderr }) => redactCredentials(stdout + stderr) !== stdout + stderr);
  }

  lastLines(): string {
    return redactCredentials(this.#runs.at(-1)?.lastLines(8) ?? '');
  }
}
