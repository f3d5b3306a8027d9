import { fileURLToPath } from 'node:url';
import { Child, type ChildOptions } from './child.js';
import { tempFolder } from './owned.js';

export const REPO_ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const MAIN = fileURLToPath(new URL('../../dist/main.js', import.meta.url));

/** A pino line. */
export interface LogEntry {
  readonly level: number | string;
  readonly msg: string;
  readonly [field: string]: any;
}

/**
 * A program with an empty HOME and no variable of ours but PATH, so that it cannot find a developer's real cluster
 * or stock profiles. `options.env` adds to that.
 */
export class IsolatedProcess extends Child {
  constructor(command: string, args: readonly string[], options: ChildOptions = {}) {
    const home = tempFolder('home');
    const env = { PATH: process.env.PATH, HOME: home, TUNEBRIDGE_STOCK_ROOT: home, ...options.env };
    super(command, args, { ...options, env });
  }

  /** The complete JSON lines on standard error so far. */
  logs(): LogEntry[] {
    const lines = this.stderr.split('\n').slice(0, -1);
    return lines.filter((line) => line.startsWith('{"')).map((line): LogEntry => JSON.parse(line));
  }
}

export function spawnTunebridge(args: readonly string[], options?: ChildOptions): IsolatedProcess {
  return new IsolatedProcess(process.execPath, [MAIN, ...args], options);
}
