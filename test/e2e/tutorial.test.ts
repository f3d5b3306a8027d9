// The tutorial's own commands, on a cluster with one real node. Then a new agent, a broken one, and the way out.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { tempFolder } from '../../hack/lib/owned.js';
import { REPO_ROOT } from '../../hack/lib/tunebridge.js';
import { REPOSITORY } from './rig/artifacts.js';
import { type Cluster, startCluster } from './rig/cluster.js';
import { slowly } from './rig/slowly.js';
import { commandsUnder, filesOn, objectsOn, stopAtFirstFailure, TARGET } from './scene.js';

const FILES = '/proc/sys/vm/swappiness /proc/sys/net/core/somaxconn /sys/kernel/mm/transparent_hugepage/enabled';

let cluster: Cluster;
let folder: string;
let before: { values: string[]; files: string[]; objects: string[] };

const values = async () => (await cluster.guest.run(`cat ${FILES}`)).split('\n');
const run = (commands: string) => cluster.sh(`cd ${folder}; export REPOSITORY=${REPOSITORY}\n${commands}`);
const step = (number: number) => run(commandsUnder('docs/tutorial.md', `## ${number}.`));
const agentStatus = async () =>
  JSON.parse((await cluster.server.admin.get('ConfigMap', 'fleet/tunebridge-status-blue')).data['status.json']).agent;
const upgradeTo = (tag: string) =>
  run(`helm upgrade tunebridge deploy/charts/tunebridge -n tunebridge --reuse-values --wait --timeout 10m \\
         --set agentImage=${REPOSITORY}:${tag},agentSoak=10s,replicas=1`);

beforeAll(async () => {
  cluster = await startCluster();
  const { guest, server, url } = cluster;
  folder = tempFolder('reader');
  writeFileSync(join(folder, 'blue.yaml'), server.kubeconfig({ server: url, token: server.tokens.admin }));
  await run(`ln -s ${REPO_ROOT}/deploy`);
  await guest.run(`for tag in 0.1.0 next; do ctr -n k8s.io images tag ${REPOSITORY}:today ${REPOSITORY}:$tag; done`);
  before = { values: await values(), files: await filesOn(guest), objects: await objectsOn(cluster) };
});

stopAtFirstFailure(() => cluster);

it('one install and a Secret lead to a tuned node', async () => {
  await step(1);
  await step(2);
  expect(await step(3)).toMatch(/\b10\b/);
  expect(await values()).toEqual(['10', before.values[1], 'always madvise [never]']);
});

it('a rollout reaches it', async () => {
  await step(4);
  expect((await values())[1]).toBe('8192');
});

it('a new agent passes its trial', async () => {
  await upgradeTo('next');
  await slowly(async () => (await agentStatus()).trial === 'Passed', 2000);
  expect(await run(`kubectl get pods -n ${TARGET} -o jsonpath={.items[*].spec.containers[*].image}`)).toBe(
    `${REPOSITORY}:next`,
  );
});

it('one that cannot start does not, and the last one comes back, with the node tuned throughout', async () => {
  const [tuned, { version }] = [await values(), await agentStatus()];
  await upgradeTo('missing');
  await slowly(() => run(`kubectl get pods -n ${TARGET} | grep -E 'ErrImagePull|ImagePullBackOff'`), 2000);
  expect([await agentStatus(), await values()]).toMatchObject([{ trial: 'Running', isWell: false }, tuned]);
  await upgradeTo('next');
  await slowly(async () => expect(await agentStatus()).toEqual({ version, trial: 'Passed', isWell: true }), 2000);
  expect(await values()).toEqual(tuned);
});

it('the last step restores the node', async () => {
  await step(5);
  await slowly(async () => expect(await values()).toEqual(before.values));
});

it('uninstalling as the docs say leaves nothing behind', async () => {
  const page = 'docs/tasks/uninstall.md';
  const headings = ['### An agent that the controller installed', '### The namespace and the CRDs', '## 3.'];
  await run(`${headings.map((heading) => commandsUnder(page, heading)).join('')}\nkubectl delete namespace fleet`);
  expect(await filesOn(cluster.guest)).toEqual(before.files);
  await slowly(async () => expect(await objectsOn(cluster)).toEqual(before.objects), 5000);
});
