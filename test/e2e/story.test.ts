// One cluster with one real node is both the management cluster and the hosted one. Each test builds on the last.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { issueServingCertificate } from '../../hack/lib/certificates.js';
import { tempFolder } from '../../hack/lib/owned.js';
import { getRelease } from '../../hack/lib/released.js';
import { hexOf, inline, osConfig } from '../support/os-config.js';
import { REPOSITORY } from './rig/artifacts.js';
import { type Cluster, startCluster } from './rig/cluster.js';
import { NODE } from './rig/network.js';
import { slowly } from './rig/slowly.js';
import {
  commandsUnder,
  expectSynced,
  expectValues,
  filesOn,
  inAnyBoot,
  objectsOn,
  repoFile,
  SOURCE,
  stopAtFirstFailure,
  TARGET,
  TUNED,
  valuesOn,
  watchWrites,
} from './scene.js';

const HOSTED_CHART = 'deploy/charts/tunebridge-hosted';
const AGENTS = `-n ${TARGET} -l app.kubernetes.io/component=agent`;
const WAIT = '--timeout=8m';

let cluster: Cluster;
let guest: Cluster['guest'];
let sh: Cluster['sh'];
let before: { values: object; files: string[]; objects: string[]; node: object };

const nodeMarks = async () => {
  const { labels, annotations } = (await cluster.server.admin.get('Node', NODE)).metadata;
  return { labels, annotations };
};

async function installHosted(flags = '', { chart = HOSTED_CHART, tag = 'today' } = {}): Promise<void> {
  await sh(`
    helm upgrade --install tunebridge ${chart} -n kube-system --set image.repository=${REPOSITORY},image.tag=${tag} ${flags}
    kubectl rollout status -n ${TARGET} daemonset/tunebridge-agent ${WAIT}`);
}

/** A pod is Ready before its agent has made a pass. */
async function agentHasStarted(): Promise<void> {
  const { metadata } = await slowly(async () => {
    const pods = JSON.parse(await sh(`kubectl get pods ${AGENTS} -o json`)).items;
    expect(pods).toMatchObject([{ status: { containerStatuses: [{ ready: true }] } }]);
    return pods[0];
  });
  await slowly(() =>
    guest.run(`grep -q "watching the pool" "$(ls -v /var/log/pods/*${metadata.uid}/agent/*.log | tail -1)"`),
  );
}

beforeAll(async () => {
  cluster = await startCluster();
  ({ guest, sh } = cluster);
  await sh(`kubectl label node ${NODE} hypershift.openshift.io/nodePool=workers`);
  before = {
    values: await valuesOn(guest),
    files: await filesOn(guest),
    objects: await objectsOn(cluster),
    node: await nodeMarks(),
  };
});

stopAtFirstFailure(() => cluster);

it('the controller, the webhook, the agent and the gate run as pods, and become Ready', async () => {
  const { server, url } = cluster;
  const folder = tempFolder('tls');
  const { cert, key } = await issueServingCertificate(server.details.authority, ['tunebridge-webhook.tunebridge.svc']);
  for (const [name, text] of Object.entries({ cert, key, ca: server.ca })) writeFileSync(join(folder, name), text);
  await sh(`
    kubectl create namespace tunebridge
    kubectl label namespace tunebridge pod-security.kubernetes.io/enforce=restricted
    kubectl create secret tls webhook-tls -n tunebridge --cert ${folder}/cert --key ${folder}/key
    helm install tunebridge deploy/charts/tunebridge -n tunebridge --set image.repository=${REPOSITORY},image.tag=today \\
      --set webhook.enabled=true,webhook.secretName=webhook-tls --set-file webhook.caBundle=${folder}/ca
    kubectl wait deployments --all -n tunebridge --for=jsonpath={.status.readyReplicas}=2 ${WAIT}`);
  await installHosted();
  await sh(`
    kubectl wait deployment/tunebridge-gate -n ${TARGET} --for=jsonpath={.status.readyReplicas}=2 ${WAIT}
    kubectl create namespace clusters
    kubectl apply -f deploy/hosted/account.yaml -f deploy/hosted/role-write.yaml
    kubectl wait secret/tunebridge-token -n ${TARGET} --for=jsonpath={.data.token}`);

  const { data } = await server.admin.get('Secret', `${TARGET}/tunebridge-token`);
  const variables: Record<string, string> = { SERVER: url, CA: data['ca.crt'], TOKEN: atob(data.token) };
  const registration = repoFile('deploy/examples/secret/registration.yaml');
  await sh(
    'kubectl create -f -',
    registration.replace(/\$\{(\w+)\}/g, (_, name) => variables[name]!),
  );
  await expectSynced(cluster);

  const pods = await server.admin.list('Pod');
  expect(pods.map(({ status }) => status.containerStatuses)).toEqual(
    Array.from({ length: 7 }, () => [expect.objectContaining({ ready: true, restartCount: 0 })]),
  );
  // Each of the controller's two pods has the allocator that its chart asks for, and no other does.
  expect(await guest.run('{ grep -ls libjemalloc /proc/[0-9]*/maps || true; } | wc -l')).toBe('2');
});

it('the webhook refuses a typo, through its Service', async () => {
  const typo = repoFile(SOURCE).replace('somaxconn=8192', 'somaxconn=8,192');
  await slowly(() => expect(sh('kubectl apply -f -', typo)).rejects.toThrow('did you mean "8192"'));
});

it("a ConfigMap changes the node's own values, and loads modules", async () => {
  expect(Object.entries(before.values).filter(([path, value]) => TUNED[path] === value)).toEqual([]);
  await slowly(() => sh(`kubectl apply -f ${SOURCE}`));
  await expectValues(guest, TUNED);
  await expectSynced(cluster);
});

it('deleting it restores each', async () => {
  await sh(`kubectl delete -f ${SOURCE}`);
  await expectValues(guest, before.values);
  await expectSynced(cluster);
  await slowly(async () =>
    expect(await guest.run('grep -Rl tunebridge /etc/modprobe.d /etc/systemd || true')).toBe(''),
  );
});

it("a stock profile from the image, and plugins that need the node's programs and devices, come and go", async () => {
  const profile = `
    [main]
    include=latency-performance
    [net]
    features=gro off
    [service]
    service.irqbalance=enable
    [systemd]
    cpu_affinity=0-1
    [scheduler]
    group.reaper=0:f:7:1:^\\[oom_reaper`.replaceAll('\n    ', `\n${' '.repeat(12)}`);
  const look = async () =>
    (
      await guest.run(`
        od -An -td4 /dev/cpu_dma_latency; cat /proc/sys/vm/swappiness; ethtool -k enp0s1 | grep generic-receive
        systemctl is-enabled irqbalance || true; grep -c '^CPUAffinity=0' /etc/systemd/system.conf || true
        echo $(ps -C oom_reaper -o cls=,rtprio=) $(taskset -p $(pgrep oom_reaper) | grep -o '.$')`)
    ).split('\n');
  const untuned = await look();
  await guest.run('mv /usr/lib/tuned /root');
  await sh('kubectl apply -f -', repoFile(SOURCE).replace(/\n +\[sysctl][^]*(?=\n +recommend)/, profile));
  await slowly(async () =>
    expect(await look()).toEqual(['3', '10', 'generic-receive-offload: off', 'enabled', '1', 'FF 7 1']),
  );
  await expectSynced(cluster);
  await sh(`kubectl delete -f ${SOURCE}`);
  await slowly(async () => expect(await look()).toEqual(untuned));
});

it('a gated pod waits, then runs and sees the value', async () => {
  const pod = 'pod/database-0 -n databases';
  await sh(`kubectl annotate node ${NODE} tunebridge.dev/paused=true`);
  await slowly(() => guest.run('grep -q isPaused /var/lib/tunebridge/state.json'));
  await sh(`kubectl apply -f ${SOURCE}`);
  await slowly(() => sh(`kubectl get profiles -n ${TARGET} -o yaml | grep 'reason: Paused'`));

  const example = repoFile('deploy/examples/gate/statefulset.yaml')
    .replace(/^( +)image: valkey.*/m, "$&\n$1command: [sh, -c, 'cat /proc/sys/vm/swappiness; sleep infinity']")
    .replace(/image: .*/g, `image: ${REPOSITORY}:today`);
  await sh(
    'kubectl create namespace databases; kubectl apply -n databases -f deploy/examples/gate/role.yaml -f -',
    example,
  );
  await slowly(() => guest.run('grep "waiting:.*[Pp]aused" /var/log/pods/databases_*/tuning/0.log'));
  expect(await sh(`kubectl get ${pod} -o jsonpath={.status.phase}`)).toBe('Pending');

  await sh(`kubectl annotate node ${NODE} tunebridge.dev/paused-; kubectl wait ${pod} --for=condition=Ready ${WAIT}`);
  await slowly(async () => expect(await guest.run('cat /var/log/pods/databases_*/database/0.log')).toMatch(/ 7$/));
  await sh('kubectl delete pods,statefulsets --all -n databases --grace-period=1; kubectl delete namespace databases');
  await expectValues(guest, TUNED);
});

it('no value is so much as written while the agent is killed, replaced or upgraded; and drift is repaired', async () => {
  await expectSynced(cluster);
  const written = await watchWrites(guest);

  await guest.run('pkill -KILL -f "[m]ain.js agent"');
  await sh(`kubectl wait pods ${AGENTS} --for=jsonpath='{.status.containerStatuses[0].restartCount}'=1 ${WAIT}`);
  await agentHasStarted();
  await sh(`kubectl delete pods ${AGENTS}`);
  await agentHasStarted();
  await expectSynced(cluster);
  expect(await written()).toEqual([]);

  const released = { chart: join((await getRelease()).folder, HOSTED_CHART), tag: 'released' };
  await installHosted('--set gate.enabled=false', released);
  await agentHasStarted();
  await installHosted('--set gate.enabled=false');
  await agentHasStarted();

  // This shows that the new agent has made a pass, and that the watch hears the writes of a pod.
  await guest.run('sysctl vm.dirty_ratio=5');
  await expectValues(guest, TUNED);
  expect(await written()).toEqual(['/proc/sys/vm/dirty_ratio', '/proc/sys/vm/dirty_bytes']);
  await slowly(() => sh(`kubectl get profiles -n ${TARGET} -o yaml | grep 'vm.dirty_bytes: wanted'`));
  await guest.run('systemctl stop watch; rmmod nbd');
  await expectValues(guest, TUNED);
});

it('after a reboot the tuning returns before the kubelet starts, though the API server is down', async () => {
  await cluster.server.kill();
  await guest.reboot();
  expect(await valuesOn(guest)).toEqual(TUNED);
  expect(await guest.run('ctr -n k8s.io tasks list --quiet; systemctl --failed --no-legend')).toBe('');

  const secondsTo = async (unit: string, property: string): Promise<number> =>
    Number(await guest.run(`systemctl show ${unit} --value -p ${property}TimestampMonotonic`)) / 1e6;
  const tuned = await secondsTo('tunebridge-boot', 'ActiveEnter');
  const [runtime, kubelet] = [
    await secondsTo('containerd', 'ExecMainStart'),
    await secondsTo('kubelet', 'ExecMainStart'),
  ];
  const took = tuned - (await secondsTo('tunebridge-boot', 'InactiveExit'));
  expect(tuned).toBeGreaterThan(0);
  expect(tuned).toBeLessThan(Math.min(runtime, kubelet));
  console.log(
    `The node ran untuned for ${tuned.toFixed(1)} s from its kernel's start, the last ${took.toFixed(1)} s in the boot unit.`,
    `containerd started at ${runtime.toFixed(1)} s, and the kubelet at ${kubelet.toFixed(1)} s.`,
  );

  await cluster.server.start();
  await expectSynced(cluster);
  expect(await valuesOn(guest)).toEqual(TUNED);
});

it('files and units reach the real systemd, with a socket that changes and a file that becomes a folder', async () => {
  const publish = async (spec: object): Promise<void> => {
    const text = osConfig(spec);
    const metadata = { namespace: 'kube-system', name: 'osc', annotations: { 'checksum/data-script': hexOf(text) } };
    await cluster.server.admin.apply({ apiVersion: 'v1', kind: 'Secret', metadata, data: { 'osc.yaml': btoa(text) } });
    await sh(
      `kubectl wait node/${NODE} --for=jsonpath={.metadata.annotations.checksum/cloud-config-data}=${hexOf(text)} ${WAIT}`,
    );
  };
  const state = () =>
    guest.run('systemctl is-active e2e.socket e2e.service || true; ss -xlH | grep -o "/run/e2e[^ ]*" || true');
  await installHosted('--set gate.enabled=false,agent.configSecret=osc');

  for (const [socket, file] of [
    ['/run/e2e-one', '/etc/e2e'],
    ['/run/e2e-two', '/etc/e2e/inner'],
    ['/run/e2e-one', '/etc/e2e'],
  ] as const) {
    const units = [
      { name: 'e2e.socket', content: `[Socket]\nListenStream=${socket}\n[Install]\nWantedBy=sockets.target\n` },
      { name: 'e2e.service', content: '[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n' },
    ];
    await publish({ files: [inline(file, 'ours')], units });
    expect([await state(), await guest.run(`cat ${file}`)]).toEqual([`active\nactive\n${socket}`, 'ours']);
  }
  await publish({});
  expect([await state(), await guest.run('find /etc -name "e2e*"')]).toEqual(['inactive\ninactive', '']);
  await sh('kubectl delete secret osc -n kube-system');
});

it('uninstalling as the docs say leaves nothing behind', async () => {
  expect(await valuesOn(guest)).toEqual(TUNED);
  // The first step's commands are about the reader's own tuning. Ours stays, so that the revert has work to do.
  const commands = ['### An agent that Helm installed', '### An account', '### The namespace and the CRDs', '## 3.']
    .map((heading) => commandsUnder('docs/tasks/uninstall.md', heading))
    .join('')
    .replaceAll(' --kubeconfig blue.yaml', '')
    .replace('-n fleet delete secret blue', '-n clusters delete secret example');
  await sh(`${commands}\nkubectl delete -f ${SOURCE}`);

  expect.soft(await valuesOn(guest)).toEqual(inAnyBoot(before.values));
  expect.soft(await filesOn(guest)).toEqual(before.files);
  expect.soft(await nodeMarks()).toEqual(before.node);
  const ofNamespace = [
    'ConfigMap clusters kube-root-ca.crt',
    'Namespace <none> clusters',
    'ServiceAccount clusters default',
  ];
  await slowly(
    async () => expect(await objectsOn(cluster)).toEqual([...before.objects, ...ofNamespace].toSorted()),
    5000,
  );
});
