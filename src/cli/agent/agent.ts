import { stat } from 'node:fs/promises';
import { Agent } from '../../agent/agent.js';
import type { AgentContext } from '../../agent/context.js';
import type { OsConfigController, OsConfigOptions } from '../../agent/os-config/controller.js';
import { NodeReconciler } from '../../agent/reconciler.js';
import { StateFile, statePath } from '../../agent/state.js';
import { withdrawReports } from '../../agent/status-writer.js';
import { NodeWatcher } from '../../agent/watcher.js';
import { defaultTargetNamespace } from '../../api/names.js';
import { lockHost } from '../../host/lock.js';
import { HostPrograms } from '../../host/programs.js';
import { HostRoot, ifPresent } from '../../host/root.js';
import { readStockProfiles } from '../../host/stock.js';
import { KubeClient } from '../../kube/client.js';
import { loadAccess } from '../../kube/kubeconfig.js';
import { lead } from '../../kube/leadership.js';
import { systemClock as clock } from '../../runtime/clock.js';
import { messageOf, UsageError } from '../../runtime/errors.js';
import { listen, probe } from '../../runtime/http.js';
import { createLogger } from '../../runtime/logger.js';
import { keepHeapSmall, shutdownSignal } from '../../runtime/process.js';
import { Watchdog } from '../../runtime/watchdog.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import type { AgentFlags } from './command.js';

export async function agent(flags: AgentFlags, io: Io): Promise<ExitCode> {
  keepHeapSmall();
  const context = await contextOf(flags);
  if (!context.dryRun) await lockHost(context.root);
  const store = await StateFile.open(context);
  const reconciler = new NodeReconciler({ ...context, store, profileDirs: flags.profileDir });
  return flags.revert ? revertNode(flags, io, context, reconciler) : serve(flags, io, context, reconciler);
}

async function serve(flags: AgentFlags, io: Io, context: AgentContext, reconciler: NodeReconciler): Promise<ExitCode> {
  const ownRestart = new AbortController();
  const shutdown = AbortSignal.any([shutdownSignal(), ownRestart.signal]);
  const { nodeName, profileDir = [], healthProbeBindAddress: probeAddress } = flags;
  if (nodeName === undefined) throw new UsageError("name this node's Node, with --node-name or NODE_NAME");
  // A wrong --profile-dir is a mistake in the command line, and is better told now than in a Profile.
  if (profileDir.length > 0) await readStockProfiles(context.root, profileDir);
  const { client, namespace } = await connect(flags, io);

  const watchdog = new Watchdog(clock);
  const watcher = new NodeWatcher({ ...context, client, nodeName, namespace, nodePoolLabel: flags.nodepoolLabel });
  const shared = { context, client, nodeName, watcher, verifyIntervalMs: flags.verifyInterval };
  const osConfig = await osConfigOf(flags, { ...shared, onOwnRestart: () => ownRestart.abort() });
  const loop = new Agent({ ...shared, namespace, reconciler, observer: watchdog });
  const closeListeners = await listen(probeAddress ? [probe(probeAddress, '/healthz', () => watchdog.fault)] : []);

  const watching = new AbortController();
  watcher.start(watching.signal);
  const logger = context.logger.child({ node: nodeName, hostRoot: context.root.folder, dryRun: context.dryRun });
  await lead({ context: { clock, logger }, services: osConfig ? [loop, osConfig] : [loop] }, shutdown);

  watching.abort();
  closeListeners();
  client.close();
  return exit.fine;
}

/** Its code is loaded only when it is asked for, to keep the agent small. */
async function osConfigOf(
  { configSecret: secretName, ownUnit, kubernetesVersion }: AgentFlags,
  {
    watcher,
    ...shared
  }: Pick<OsConfigOptions, 'context' | 'client' | 'nodeName' | 'verifyIntervalMs' | 'onOwnRestart'> & {
    watcher: NodeWatcher;
  },
): Promise<OsConfigController | undefined> {
  if (secretName === undefined) return undefined;
  const { OsConfigController: Controller } = await import('../../agent/os-config/controller.js');
  const controller = new Controller({ ...shared, secretName, ownUnit, kubernetesVersion, nodes: watcher.node });
  await controller.checkAlone();
  watcher.on('node', () => controller.nodeChanged());
  return controller;
}

/** The host comes first, and needs no API server. */
async function revertNode(
  flags: AgentFlags,
  io: Io,
  context: AgentContext,
  reconciler: NodeReconciler,
): Promise<ExitCode> {
  const hasState = (await context.root.readText(statePath)) !== undefined;
  const { diagnostics, differences } = await reconciler.revert();
  for (const line of [...differences, ...diagnostics.map(({ message }) => message)]) io.stdout.write(`${line}\n`);
  if (diagnostics.length > 0) return exit.findings;
  if (context.dryRun) return exit.fine;
  io.stdout.write(
    hasState
      ? 'Every original is restored.\n'
      : `Nothing is restored, as there is no ${statePath} under ${context.root.folder}. If this node is still tuned, check --host-root.\n`,
  );
  try {
    if (flags.nodeName === undefined) throw new Error('there is no --node-name');
    const { client, namespace } = await connect(flags, io);
    await withdrawReports(client, namespace, flags.nodeName).finally(() => client.close());
  } catch (error) {
    context.logger.warn(`the node's Profile is left, and no longer true, so delete it: ${messageOf(error)}`);
  }
  return exit.fine;
}

async function contextOf(flags: AgentFlags): Promise<AgentContext> {
  const root = new HostRoot(flags.hostRoot);
  if (!(await ifPresent(stat(root.folder)))?.isDirectory())
    throw new UsageError(`--host-root ${root.folder} is not a folder`);
  return {
    root,
    programs: new HostPrograms(root, flags.hostExec),
    dryRun: flags.dryRun === true,
    allowsProgramKeys: flags.allowProgramKeys === true,
    clock,
    logger: createLogger(flags.logLevel ?? 'info'),
  };
}

async function connect(flags: AgentFlags, io: Io): Promise<{ client: KubeClient; namespace: string }> {
  const { endpoint, namespace: ofContext } = await loadAccess(flags, io.env);
  const namespace =
    flags.targetNamespace ?? flags.namespace ?? (ofContext === 'default' ? defaultTargetNamespace : ofContext);
  return { client: new KubeClient(endpoint, { clock }), namespace };
}
