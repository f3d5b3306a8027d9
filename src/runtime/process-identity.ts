import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';

/** How a Lease or a claim names this process. No other process, earlier or later, gets the same name. */
export function processIdentity(): string {
  return [hostname(), randomBytes(8).toString('hex'), pidSpace() ?? 'unknown', process.pid].join('_');
}

/** Whether the process of this identity is certain to have ended. Only its own machine or container can tell. */
export function isProcessGone(identity: string): boolean {
  const [, space, pid] = /_([0-9a-f]{16})_([1-9]\d{0,8})$/.exec(identity) ?? [];
  if (space === undefined || space !== pidSpace()) return false;
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return error instanceof Error && 'code' in error && error.code === 'ESRCH';
  }
}

/** Within this, a process ID means the same to all: one PID namespace, in one boot of one host. */
function pidSpace(): string | undefined {
  try {
    const parts = [hostname(), readFileSync('/proc/sys/kernel/random/boot_id'), readlinkSync('/proc/self/ns/pid')];
    return createHash('sha256').update(parts.join('\n')).digest('hex').slice(0, 16);
  } catch {
    return undefined;
  }
}
