import type { HostRoot } from '../host/root.js';
import { UsageError } from '../runtime/errors.js';

/** What a waiting process knows of itself. */
export interface OwnContainer {
  readonly bootId: string;
  /** It waits on behalf of another container. */
  readonly isSidecar: boolean;
  /** When its own container began, if that is known. */
  readonly startedAtMs?: number;
}

const bootIdPath = '/proc/sys/kernel/random/boot_id';
/** Linux shows programs 100 ticks a second, whatever its own rate. */
const tickMs = 10;

/** `nowMs` must not be later than the call. */
export async function readOwnContainer(root: HostRoot, isSidecar: boolean, nowMs: number): Promise<OwnContainer> {
  const paths = ['/proc/uptime', bootIdPath, '/proc/stat', '/proc/1/stat'];
  const [uptime, bootId, system, first] = await Promise.all(paths.map((path) => root.readFact(path)));
  if (!bootId) throw new UsageError(`cannot read ${bootIdPath} under ${root.folder}; check --host-root`);
  // A container begins with its process 1. The start is the 20th field after the name, which may hold spaces.
  const ticks = Number(first?.slice(first.lastIndexOf(')') + 2).split(' ')[19]);
  const startedAtMs = bootedAtMs(system, uptime, nowMs) + ticks * tickMs;
  return { bootId, isSidecar, startedAtMs: Number.isNaN(startedAtMs) ? undefined : startedAtMs };
}

/** Errs on the early side, since a late one would refuse the container's own run. */
function bootedAtMs(system: string | undefined, uptime: string | undefined, nowMs: number): number {
  const secondMs = Number(/^btime (\d+)$/m.exec(system ?? '')?.[1]) * 1000;
  const closerMs = nowMs - Number.parseFloat(uptime ?? '') * 1000 - tickMs;
  // The uptime gives the fraction of that second, unless it is the container's own, as under LXCFS.
  return closerMs > secondMs && closerMs < secondMs + 1000 ? closerMs : secondMs;
}
