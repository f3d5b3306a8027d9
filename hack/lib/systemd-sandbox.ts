import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from './child.js';
import { eventually } from './eventually.js';

export interface Sandbox {
  /** The sandbox's file system, as a host root. */
  readonly root: string;
  /** A program that runs its arguments inside, for `--host-exec`. */
  readonly enter: string;
  /** Runs a command inside, and gives its output whatever its exit code. */
  run(...command: string[]): Promise<string>;
  stop(): Promise<void>;
}

/** Starts the given systemd binary in namespaces of its own. Needs root. */
export async function startSandbox(systemd: string): Promise<Sandbox> {
  const script = fileURLToPath(new URL('systemd-sandbox.sh', import.meta.url));
  // The outer shell is what gets killed, which leaves the script alive to see that and clear up.
  const child = new Child('bash', ['-c', '"$@"; exit', 'sandbox', 'bash', script, systemd]);
  try {
    await eventually(() => !child.running || child.stdout.endsWith('\n'));
    if (!child.running) throw new Error('it exited');
  } catch (error) {
    await child.kill();
    throw new Error(`the systemd sandbox did not start:\n${child.lastLines()}`, { cause: error });
  }
  const enter = join(child.stdout.trim(), 'enter');
  return {
    root: join(child.stdout.trim(), 'root'),
    enter,
    async run(...command) {
      const inside = new Child(enter, command);
      await inside.exited;
      return `${inside.stdout}${inside.stderr}`.trim();
    },
    stop: () => child.kill(),
  };
}
