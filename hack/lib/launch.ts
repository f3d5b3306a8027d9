import { Child } from './child.js';
import { eventually } from './eventually.js';

const READY_TIMEOUT_MS = 90_000;

/** Starts a server and polls `ready`. If it exits first or never gets ready, the error has the end of its log. */
export async function launch(command: string, args: readonly string[], ready: () => Promise<unknown>): Promise<Child> {
  // Nearly an empty environment, because etcd takes settings from ETCD_* and Go sends traffic to HTTPS_PROXY.
  const child = new Child(command, args, { env: { GOGC: process.env.GOGC }, keepChars: 64_000 });
  try {
    await eventually(() => !child.running || ready(), { timeoutMs: READY_TIMEOUT_MS });
  } catch (error) {
    await child.kill();
    throw new Error(`${child.name} did not get ready:\n${child.lastLines()}`, { cause: error });
  }
  if (!child.running) throw new Error(`${child.name} exited while starting:\n${child.lastLines()}`);
  return child;
}
