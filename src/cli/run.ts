import { Controller } from '../controller/controller.js';
import { loadAccess } from '../kube/kubeconfig.js';
import { sleep } from '../runtime/clock.js';
import { createLogger } from '../runtime/logger.js';
import { aborted, shutdownSignal } from '../runtime/shutdown.js';
import { assemble } from './assemble.js';
import type { BridgeFlags } from './flags.js';
import { type ExitCode, exit, type Io } from './io.js';

export type RunFlags = BridgeFlags;

const drainMs = 6000;

export async function run(flags: RunFlags, io: Io): Promise<ExitCode> {
  const shutdown = shutdownSignal();
  const logger = createLogger(flags.logLevel ?? 'info');
  const assembly = await assemble(flags, await loadAccess(flags, io.env), { command: 'run', logger });
  const { context, caches, roster, catalog } = assembly;
  const controller = new Controller(context, roster, catalog);
  caches.start(shutdown);
  await caches.filled(shutdown);
  if (!shutdown.aborted) controller.start();
  await aborted(shutdown);
  await Promise.race([controller.drain(), sleep(context.clock, drainMs)]);
  controller.close();
  await assembly.close();
  return exit.fine;
}
