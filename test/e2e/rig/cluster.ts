import { dirname } from 'node:path';
import { type ApiServer, startApiServer } from '../../../hack/lib/api-server.js';
import { Child } from '../../../hack/lib/child.js';
import { startEtcd } from '../../../hack/lib/etcd.js';
import { getProgram, type Program } from '../../../hack/lib/programs.js';
import { IsolatedProcess, MAIN, REPO_ROOT } from '../../../hack/lib/tunebridge.js';
import { getArtifacts } from './artifacts.js';
import { boot, type Machine } from './guest.js';
import { API_SERVICE_ADDRESS, HOST_ADDRESS, makeNetwork, NODE, SERVICES, TAP } from './network.js';
import { slowly } from './slowly.js';

export interface Cluster extends Machine {
  readonly server: ApiServer;
  /** The API server, as the guest and its pods reach it. */
  readonly url: string;
  /** Runs an admin's commands with bash in the repository's root, and gives their output, trimmed. */
  readonly sh: (script: string, input?: string) => Promise<string>;
}

/** A control plane in this process's network namespace, and the guest as its one node, Ready and with the images. */
export async function startCluster(): Promise<Cluster> {
  const artifacts = await getArtifacts();
  await makeNetwork();
  const images = [artifacts.pause, artifacts.image, artifacts.releasedImage];
  const [server, machine] = await Promise.all([
    startControlPlane(),
    boot(artifacts.guest, { tap: TAP, disks: images }),
  ]);
  const { guest } = machine;
  const url = `https://${HOST_ADDRESS}:${server.port}`;

  await guest.run('for disk in /dev/vd[b-z]; do ctr -n k8s.io images import "$disk"; done');
  await guest.write('/etc/kubernetes/ca.crt', server.ca);
  for (const [unit, name, groups] of [
    ['kubelet', `system:node:${NODE}`, ['system:nodes']],
    ['kube-proxy', 'system:kube-proxy', []],
  ] as const) {
    const { user } = await server.clientCertificate(name, [...groups]);
    await guest.write(`/etc/kubernetes/${unit}.conf`, server.kubeconfig({ server: url, user }));
    await guest.run(`systemctl start ${unit}`);
  }

  const sh = await adminShell(server);
  await slowly(() => sh(`kubectl wait node/${NODE} --for=condition=Ready`));
  return { ...machine, server, url, sh };
}

async function startControlPlane(): Promise<ApiServer> {
  const server = await startApiServer(await startEtcd(), {
    sans: [HOST_ADDRESS, API_SERVICE_ADDRESS],
    flags: [
      '--bind-address=0.0.0.0',
      `--advertise-address=${HOST_ADDRESS}`,
      `--service-cluster-ip-range=${SERVICES}`,
      '--endpoint-reconciler-type=lease',
      '--authorization-mode=Node',
      '--enable-admission-plugins=NodeRestriction',
    ],
  });
  const { folder } = server.details;
  const common = [`--kubeconfig=${server.kubeconfigFile()}`, '--leader-elect=false', '--secure-port=0'];
  const ofManager = [
    `--root-ca-file=${folder}/ca.crt`,
    `--service-account-private-key-file=${folder}/service-accounts.key`,
  ];
  const start = async (program: Program, ...flags: string[]): Promise<Child> =>
    new Child(await getProgram(program), [...common, ...flags], { env: {}, keepChars: 64_000 });
  await start('kube-controller-manager', ...ofManager);
  await start('kube-scheduler');
  return server;
}

async function adminShell(server: ApiServer): Promise<Cluster['sh']> {
  const folders = [dirname(await getProgram('kubectl')), dirname(await getProgram('helm'))];
  const env = { KUBECONFIG: server.kubeconfigFile(), PATH: [...folders, process.env.PATH].join(':'), MAIN };
  return async (script, input) => {
    const program = `tunebridge() { node "$MAIN" "$@"; }\n${script}`;
    const shell = new IsolatedProcess('bash', ['--norc', '-euo', 'pipefail', '-c', program], {
      env,
      input,
      cwd: REPO_ROOT,
    });
    if ((await shell.exited) !== 0) throw new Error(`"${script}" failed:\n${shell.lastLines(60)}`);
    return shell.stdout.trim();
  };
}
