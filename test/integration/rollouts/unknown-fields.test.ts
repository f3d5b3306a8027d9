import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { installFleetTuningCrd } from '../../../hack/lib/crds.js';
import { until } from '../../support/fleet.js';
import { type ApiServer, REPO_ROOT, tunebridge } from '../../support/index.js';
import { FLEET_TUNING, KEY, newScene, RATIO, rolloutServer, type Scene } from './scene.js';

const phases = [{ name: 'dev' }];
let server: ApiServer;

beforeAll(async () => {
  server = await rolloutServer();
});

const rollout = ({ name }: Scene, verb: string) =>
  tunebridge(['rollout', verb, name, '--kubeconfig', server.kubeconfigFile()]);

/** As a later release's: it has one more field, and prunes whatever else its rollout section is given. */
async function installNewerCrd(scene: Scene): Promise<void> {
  const crd = parse(readFileSync(join(REPO_ROOT, 'deploy/crds/fleettunings.yaml'), 'utf8'));
  const section = crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.rollout;
  delete section['x-kubernetes-preserve-unknown-fields'];
  section.properties.phases = { type: 'array', items: { type: 'object', properties: { name: { type: 'string' } } } };
  await server.admin.apply(crd);
  await until(async () => (await probe(scene)) === undefined);
}

/** What the server would store of a field that no CRD has. */
async function probe({ name }: Scene): Promise<unknown> {
  const manifest = { apiVersion: 'tunebridge.dev/v1alpha1', kind: 'FleetTuning', metadata: { name: `${name}-probe` } };
  const { spec } = await server.admin.create({ ...manifest, spec: { rollout: { probe: 1 } } }, { dryRun: 'All' });
  return spec.rollout.probe;
}

it("reports a newer CRD's field and leaves every cluster as it is, also once our own CRD is back", async () => {
  const scene = await newScene(server);
  const [a, b] = await Promise.all([scene.addCluster('a'), scene.addCluster('b')]);
  await installNewerCrd(scene);
  scene.fleet.run();
  await scene.rollOut({ [KEY]: '10' });
  await scene.apply({ [KEY]: '20' }, { rollout: { soak: '1h' } });
  await scene.shows('Reconciling', 'Soaking');

  await scene.apply({ [KEY]: '20' }, { rollout: { phases } });
  await scene.shows('Stalled', 'InvalidSpec: spec.rollout.phases: this release does not know this field');
  const named = expect.stringContaining('spec.rollout.phases');
  expect(await rollout(scene, 'status')).toMatchObject({ code: 1, stdout: named });
  expect(await rollout(scene, 'undo')).toMatchObject({ code: 1, stderr: named });

  await installFleetTuningCrd(server);
  await until(async () => (await probe(scene)) === 1);
  for (const verb of ['pause', 'resume']) expect(await rollout(scene, verb)).toMatchObject({ code: 0 });
  expect((await scene.shows('Stalled', 'spec.rollout.phases')).spec).toMatchObject({ rollout: { phases } });

  // One cluster stops matching and one joins. The scope shows that the generator has been over each since.
  await scene.register('b', { scene: 'another' }, b.target);
  const c = await scene.addCluster('c');
  await scene.putScope(`${RATIO} = 5`);
  await a.gets({ [KEY]: '20', [RATIO]: '5' });
  await b.gets({ [KEY]: '10', [RATIO]: '5' });
  await c.gets({ [RATIO]: '5' });

  await scene.rollOut({ [KEY]: '20' });
  await Promise.all([b.gets({ [RATIO]: '5' }), c.gets({ [KEY]: '20', [RATIO]: '5' })]);
});

it('lets no misspelt selector select every cluster, and names it before any controller has', async () => {
  const scene = await newScene(server);
  const a = await scene.addCluster('a');
  await scene.apply({ [KEY]: '10' }, { namespaceSelector: { matchLabel: { env: 'dev' } } });
  const words = 'spec.namespaceSelector.matchLabel: this release does not know this field; did you mean "matchLabels"?';
  expect(await rollout(scene, 'status')).toMatchObject({ code: 1, stdout: expect.stringContaining(words) });
  scene.fleet.run();
  await scene.shows('Stalled', words);
  await scene.putScope(`${RATIO} = 5`);
  await a.gets({ [RATIO]: '5' });
});

it('keeps what it does not know of a status and a ledger, through every write', async () => {
  const scene = await newScene(server);
  const a = await scene.addCluster('a');
  const first = scene.fleet.run();
  const { status } = await scene.rollOut({ [KEY]: '10' });
  await first.stop();

  const approved = { type: 'Approved', status: 'True', by: 'someone' };
  const anywhere = { audits: [{ number: 1 }], progress: { region: 'west' } };
  const conditions = [{ ...status.conditions[0], severity: 'low' }, approved];
  const added = { ...anywhere, conditions, lastGood: { number: 1 }, summary: { clusters: { Held: 2 } } };
  await server.admin.mergePatch(FLEET_TUNING, scene.name, { status: added }, { subresource: 'status' });

  const key = scene.fleet.key('tunebridge-ledger-a');
  const ledgerNow = async () => JSON.parse((await server.admin.get('ConfigMap', key)).data['ledger.json']);
  const ledger = { ...(await ledgerNow()), losses: [1] };
  ledger.holdings[scene.name].harmedBy = ['abc'];
  ledger.holdings[scene.name].stable.firmware = [{ name: 'db' }];
  const metadata = { labels: { team: 'web' }, annotations: { note: 'mine' }, finalizers: ['example.com/keep'] };
  const others = { metadata, binaryData: { blob: 'AAE=' }, data: { notes: 'mine' } };
  await server.admin.mergePatch('ConfigMap', key, {
    ...others,
    data: { ...others.data, 'ledger.json': JSON.stringify(ledger) },
  });

  scene.fleet.run();
  await rollout(scene, 'pause');
  await until(async () => (await scene.tuning()).status.observedGeneration === 2);
  await rollout(scene, 'resume');
  expect((await scene.shows('Ready', 'RolledOut')).status).toMatchObject({
    ...added,
    conditions: [{ type: 'Ready', severity: 'low' }, approved],
  });
  expect((await server.admin.get('ConfigMap', key)).data['ledger.json']).toBe(JSON.stringify(ledger));

  const { status: later } = await scene.rollOut({ [KEY]: '20' });
  expect(later).toMatchObject({ ...anywhere, previous: { id: status.lastGood.id, number: 1 } });
  expect(later.lastGood).not.toHaveProperty('number');
  expect(await rollout(scene, 'undo')).toMatchObject({ code: 0 });
  expect((await scene.shows('Ready', 'RolledOut')).status).toMatchObject(anywhere);
  ledger.holdings[scene.name].stable.edits = expect.any(Array);
  expect(await ledgerNow()).toEqual(ledger);

  await server.admin.mergePatch(FLEET_TUNING, scene.name, { spec: { sysctls: null } });
  await scene.shows('Ready', 'RolledOut');
  await a.gets({});
  const { uid, harmedBy } = ledger.holdings[scene.name];
  expect(await ledgerNow()).toEqual({
    ...ledger,
    holdings: { [scene.name]: { uid, harmedBy } },
    removed: [`fleettuning/${scene.name}`],
  });
  expect(await server.admin.get('ConfigMap', key)).toMatchObject(others);
});

it('refuses to undo to a revision of which it knows only a part', async () => {
  const scene = await newScene(server);
  await scene.apply({ [KEY]: '20' });
  const lastGood = { id: '0123456789', sysctls: { [KEY]: '10' }, firmware: [{ name: 'db' }] };
  await server.admin.mergePatch(FLEET_TUNING, scene.name, { status: { lastGood } }, { subresource: 'status' });
  expect(await rollout(scene, 'undo')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('status.lastGood.firmware'),
  });
  expect((await scene.tuning()).spec.sysctls).toEqual({ [KEY]: '20' });
});
