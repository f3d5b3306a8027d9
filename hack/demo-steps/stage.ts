import { type ApiServer, startApiServer } from '../lib/api-server.js';
import { installCrds } from '../lib/crds.js';
import { startEtcd } from '../lib/etcd.js';
import { type IsolatedProcess, spawnTunebridge } from '../lib/tunebridge.js';

export const NAMESPACE = 'fleet';
export const TARGET_NAMESPACE = 'openshift-cluster-node-tuning-operator';
export const PATIENCE = { timeoutMs: 60_000 };

export interface Stage {
  readonly management: ApiServer;
  readonly hosted: Readonly<Record<'blue' | 'green' | 'red', ApiServer>>;
  /** The management cluster's. */
  readonly kubeconfig: string;
}

/** Everything that this starts ends with the process. */
export async function setStage(): Promise<Stage> {
  const etcd = await startEtcd();
  const startHosted = async (): Promise<ApiServer> => {
    const server = await startApiServer(etcd);
    await Promise.all([installCrds(server), server.admin.createNamespace(TARGET_NAMESPACE)]);
    return server;
  };
  const [management, blue, green, red] = await Promise.all([
    startApiServer(etcd),
    startHosted(),
    startHosted(),
    startHosted(),
  ]);
  await management.admin.createNamespace(NAMESPACE);
  return { management, hosted: { blue, green, red }, kubeconfig: management.kubeconfigFile({ namespace: NAMESPACE }) };
}

/** Shows a command line, and starts it. */
export function start(kubeconfig: string, line: string): IsolatedProcess {
  say(`$ tunebridge ${line} &`);
  return spawnTunebridge(line.split(' '), { env: { KUBECONFIG: kubeconfig }, keepChars: 100_000 });
}

/** Runs a command as an admin would, shows its output, and throws unless it exits as it should. */
export async function show({ kubeconfig }: Stage, line: string, expectedCode: number): Promise<string> {
  say(`$ tunebridge ${line}`);
  const child = spawnTunebridge(line.split(' '), { env: { KUBECONFIG: kubeconfig } });
  const code = await child.exited;
  say(child.stdout.trimEnd());
  if (code !== expectedCode) throw new Error(`it exited ${code}, not ${expectedCode}:\n${child.stderr}`);
  return child.stdout;
}

/** Says something that the step has just checked. */
export function confirm(text: string): void {
  say(`✓ ${text}`);
}

export function heading(text: string): void {
  const bold = process.stdout.isTTY && !process.env.NO_COLOR;
  console.log(`\n${bold ? `\x1b[1m${text}\x1b[0m` : text}`);
}

export function say(text: string): void {
  console.log(text.replace(/^(?=.)/gm, '   '));
}
