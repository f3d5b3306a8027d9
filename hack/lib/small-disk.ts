import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from './child.js';
import { eventually } from './eventually.js';
import { NoPrivateKernel } from './private-kernel.js';
import type { ScratchHost } from './scratch-host.js';

const SIZE_BYTES = 256 * 1024;

/** A small tmpfs over the agent's state folder, which only programs started `inside` see. */
export interface SmallDisk {
  inside(command: string, ...args: string[]): [string, string[]];
  fill(): void;
  free(): void;
  files(): string[];
  stop(): Promise<void>;
}

export async function mountSmallDisk(host: ScratchHost): Promise<SmallDisk> {
  const folder = host.path('/var/lib/tunebridge');
  mkdirSync(folder, { recursive: true });
  const namespaces = ['--user', '--mount'];
  const script = `mount -t tmpfs -o size=${SIZE_BYTES} tmpfs "$0" && echo ready && exec sleep infinity`;
  const holder = new Child('unshare', [...namespaces, '--map-root-user', 'sh', '-c', script, folder]);
  await eventually(() => !holder.running || holder.stdout.includes('ready'));
  if (!holder.running) throw new NoPrivateKernel(`cannot make a private namespace: ${holder.lastLines(3)}`);

  const mounted = `/proc/${holder.pid}/root${folder}`;
  const ballast = join(mounted, 'ballast');
  const enter = ['--target', String(holder.pid), ...namespaces, '--preserve-credentials', '--'];
  return {
    inside: (...words) => ['nsenter', [...enter, ...words]],
    fill: () => assert.throws(() => writeFileSync(ballast, Buffer.alloc(2 * SIZE_BYTES)), { code: 'ENOSPC' }),
    free: () => rmSync(ballast, { force: true }),
    files: () => readdirSync(mounted),
    stop: () => holder.kill(),
  };
}
