import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from './child.js';
import { eventually } from './eventually.js';
import { tempFolder } from './owned.js';
import { LOOPBACK } from './ports.js';
import { ScratchHost } from './scratch-host.js';

const script = fileURLToPath(new URL('private-kernel.sh', import.meta.url));
const tunnel = fileURLToPath(new URL('tunnel.mjs', import.meta.url));
const withSbin = `${process.env.PATH}:/usr/sbin:/sbin`;

/** This machine does not let the user make the namespaces, or lacks a program for it. */
export class NoPrivateKernel extends Error {}

/**
 * A host root with the real `/proc/sys` of new user, network, IPC and mount namespaces. Only what those isolate is
 * writable: `net.*`, `kernel.shmmni` and `kernel.msgmax`. The rest of the root is ordinary files.
 */
export interface PrivateKernel {
  readonly host: ScratchHost;
  /** The command and arguments that run a program inside. */
  inside(command: string, ...args: string[]): [string, string[]];
  /** Runs a program inside, and gives its output. */
  run(command: string, ...args: string[]): Promise<string>;
  sysctl(key: string): Promise<string>;
  stop(): Promise<void>;
}

/** Inside, the loopback port leads to the same port outside. Nothing else can be reached. */
export async function startPrivateKernel(port: number): Promise<PrivateKernel> {
  const host = new ScratchHost();
  const socket = join(tempFolder('tunnel'), 'socket');
  const exit = createServer((from) => {
    const to = connect({ port, host: LOOPBACK, noDelay: true });
    from.on('error', () => to.destroy()).pipe(to);
    to.on('error', () => from.destroy()).pipe(from);
  }).unref();
  await once(exit.listen(socket), 'listening');

  const namespaces = ['--user', '--net', '--ipc', '--mount'];
  const env = { PATH: withSbin };
  const command = ['bash', script, host.root, process.execPath, tunnel, String(port), socket];
  const holder = new Child('unshare', [...namespaces, '--map-root-user', ...command], { env });
  const stop = async (): Promise<void> => {
    await holder.kill();
    exit.close();
  };
  await eventually(() => !holder.running || holder.stdout.includes('ready'));
  if (!holder.running) {
    await stop();
    throw new NoPrivateKernel(`cannot make a private namespace: ${holder.lastLines(3)}`);
  }

  const inside = (...words: string[]): [string, string[]] => [
    'nsenter',
    ['--target', String(holder.pid), ...namespaces, '--preserve-credentials', '--', ...words],
  ];
  const run = async (...words: string[]): Promise<string> => {
    const child = new Child(...inside(...words), { env });
    if ((await child.exited) !== 0) throw new Error(`${words.join(' ')} failed: ${child.lastLines()}`);
    return child.stdout.trim();
  };
  return { host, inside, run, sysctl: (key) => run('cat', host.path(key)), stop };
}
