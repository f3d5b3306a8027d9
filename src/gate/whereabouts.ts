import type { HostRoot } from '../host/root.js';
import { UsageError } from '../runtime/errors.js';
import type { Whereabouts } from './passage.js';

const bootIdPath = '/proc/sys/kernel/random/boot_id';
/** Linux shows programs 100 ticks a second, whatever its own rate. */
const tickMs = 10;

export async function readWhereabouts(root: HostRoot, isSidecar: boolean): Promise<Whereabouts> {
  const read = (path: string): Promise<string | undefined> => root.readText(path).catch(() => undefined);
  const [bootId, system, first] = await Promise.all([read(bootIdPath), read('/proc/stat'), read('/proc/1/stat')]);
  if (!bootId?.trim()) throw new UsageError(`cannot read ${bootIdPath} under ${root.folder}; check --host-root`);
  // A container begins with its process 1. The start is the 20th field after the name, which may hold spaces.
  const ticks = Number(first?.slice(first.lastIndexOf(')') + 2).split(' ')[19]);
  const startedAtMs = Number(/^btime (\d+)$/m.exec(system ?? '')?.[1]) * 1000 + ticks * tickMs;
  return { bootId: bootId.trim(), isSidecar, startedAtMs: Number.isNaN(startedAtMs) ? undefined : startedAtMs };
}
