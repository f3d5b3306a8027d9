import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { installApprovalCrd, installFleetTuningCrd } from '../../../hack/lib/crds.js';
import { fleetTuningSpecSchema, fleetTuningStatusSchema } from '../../../src/api/fleet-tuning.js';
import { parseLedger } from '../../../src/rollout/ledger.js';
import { planOf } from '../../../src/rollout/plan.js';
import { reasonsIn, until } from '../../support/fleet.js';
import { newIdentity } from '../../support/identities.js';
import { type ApiServer, REPO_ROOT, startTunebridge, uniqueName } from '../../support/index.js';
import { start } from '../scopes/command.js';
import { grant, stagesOf } from './approvals.js';
import { FLEET_TUNING, KEY, newScene, rolloutServer } from './scene.js';

const crd = parse(readFileSync(join(REPO_ROOT, 'deploy/crds/fleettunings.yaml'), 'utf8'));
const { spec: specInCrd, status: statusInCrd } = crd.spec.versions[0].schema.openAPIV3Schema.properties;
let server: ApiServer;

beforeAll(async () => {
  server = await rolloutServer();
});

function create(spec?: object, name = uniqueName()) {
  const manifest = {
    apiVersion: 'tunebridge.dev/v1alpha1',
    kind: 'FleetTuning',
    metadata: { name },
    spec,
  };
  return server.admin.create(manifest, { fieldValidation: 'Strict', dryRun: 'All' });
}

/** Every field of a JSON schema, with its type, its choices and whether it is required. */
function fieldsOf(schema: Record<string, any>, path = ''): string[] {
  if (path.endsWith('.tuneds[]')) return [];
  const { type = 'int-or-string', items, additionalProperties, propertyNames, required = [] } = schema;
  const named = propertyNames?.enum?.map((name: string) => [name, additionalProperties]);
  const properties: [string, object][] = named ?? Object.entries(schema.properties ?? {});
  const element = items ?? (properties.length === 0 ? additionalProperties : undefined);
  return [
    `${path}: ${String(type).replace('integer', 'number').replace('number,string', 'int-or-string')} ${schema.enum ?? ''}`,
    ...(element ? fieldsOf(element, `${path}[]`) : []),
    ...properties.flatMap(([name, one]) => fieldsOf(one, `${path}.${name}${required.includes(name) ? '!' : ''}`)),
  ].toSorted();
}

it.for([
  ['spec', specInCrd, fleetTuningSpecSchema],
  ['status', statusInCrd, fleetTuningStatusSchema],
])('has just the fields of %s that the controller knows', ([, inCrd, known]) => {
  expect(fieldsOf(inCrd)).toEqual(fieldsOf(z.toJSONSchema(known, { io: 'input' })));
});

it("has a Tuned's own fields in spec.tuneds", () => {
  const tuned = parse(readFileSync(join(REPO_ROOT, 'deploy/crds/tuneds.yaml'), 'utf8'));
  const { profile, recommend } = tuned.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;
  const { name: _, ...own } = specInCrd.properties.tuneds.items.properties;
  expect(fieldsOf({ properties: own })).toEqual(fieldsOf({ properties: { profile, recommend } }));
});

it('refuses Tuneds in a FleetTuning whose name cannot be a label', async () => {
  await expect(create({ tuneds: [{ name: 'db' }] }, 'a'.repeat(64))).rejects.toThrow('up to 63 characters');
  await create({ tuneds: [{ name: 'db' }] }, 'a'.repeat(63));
});

it('prunes no field, at any level of the spec or the status', () => {
  const pruning = (schema: Record<string, any>, path: string): string[] => [
    ...(schema.properties && !schema['x-kubernetes-preserve-unknown-fields'] ? [path] : []),
    ...(schema.items ? pruning(schema.items, `${path}[]`) : []),
    ...Object.entries<object>(schema.properties ?? {}).flatMap(([name, one]) => pruning(one, `${path}.${name}`)),
  ];
  expect([...pruning(specInCrd, 'spec'), ...pruning(statusInCrd, 'status')]).toEqual([]);
});

it("has the controller's defaults, and a status that nobody can take for current", async () => {
  const { spec, status } = await create();
  expect(spec).toEqual(fleetTuningSpecSchema.parse({}));
  expect(status).toEqual({ observedGeneration: -1 });
});

it('accepts every form that the controller does', async () => {
  const { spec } = await create({
    clusterSelector: { matchLabels: { env: 'prod' }, matchExpressions: [{ key: 'legacy', operator: 'DoesNotExist' }] },
    namespaceSelector: { matchExpressions: [{ key: 'team', operator: 'In', values: ['a'] }] },
    nodePools: ['workers'],
    sysctls: { '-kernel.pid_max': '4194304' },
    rollout: {
      waves: [1, '2', '10%', '100%'],
      soak: '0',
      timeout: '1h0.5m',
      onFailure: 'Pause',
      maxFailedClusters: 200,
    },
  });
  expect(planOf(fleetTuningSpecSchema.parse(spec))).toMatchObject({ stages: [{ soakMs: 0 }], timeoutMs: 3_630_000 });
});

const many = Object.fromEntries(Array.from({ length: 501 }, (_, index) => [`vm.key${index}`, '1']));
const requiring = (operator: string, values?: string[]) => ({
  clusterSelector: { matchExpressions: [{ key: 'env', operator, values }] },
});

it.for<[string, object, string]>([
  ['a number as a value', { sysctls: { 'vm.swappiness': 10 } }, 'must be of type string'],
  ['501 sysctls', { sysctls: many }, 'at most 500'],
  ['no pools', { nodePools: [] }, 'at least 1'],
  ['the pool ALL', { nodePools: ['ALL'] }, 'leave nodePools out'],
  ['a wave of none', { rollout: { waves: [0] } }, 'waves[0]'],
  ['a wave of 101%', { rollout: { waves: ['101%'] } }, 'waves[0]'],
  ['21 waves', { rollout: { waves: Array.from({ length: 21 }, () => 1) } }, 'at most 20'],
  ['a soak with no unit', { rollout: { soak: '10' } }, 'a duration such as 10m'],
  ['a timeout of zero', { rollout: { timeout: '0s' } }, 'above zero'],
  ['201 failed clusters', { rollout: { maxFailedClusters: 201 } }, 'less than or equal to 200'],
  ['an unknown operator', requiring('Equals', ['prod']), 'Unsupported value'],
  ['In with no values', requiring('In'), 'need values'],
  ['Exists with values', requiring('Exists', ['prod']), 'take none'],
])('refuses %s', async ([, spec, words]) => {
  await expect(create(spec)).rejects.toThrow(words);
});

it('stores every field of a FleetTuning of this version, which this release reads with its ledger', async () => {
  const fixture = (name: string) => readFileSync(join(REPO_ROOT, 'test/fixtures', name), 'utf8');
  const written = JSON.parse(fixture('fleet-tuning-v1alpha1.json'));
  const { metadata } = await server.admin.create(written, { fieldValidation: 'Strict' });
  const { spec, status } = await server.admin.replace({ ...written, metadata }, { subresource: 'status' });
  await server.admin.delete(FLEET_TUNING, metadata.name);
  expect([fleetTuningSpecSchema.parse(spec), fleetTuningStatusSchema.parse(status)]).toEqual([
    written.spec,
    written.status,
  ]);
  // If the hashes changed, an upgrade would roll every FleetTuning out again.
  const { attempt, revision } = written.status.progress;
  expect(planOf(fleetTuningSpecSchema.parse(spec))).toMatchObject({ attempt, revision: { id: revision } });
  expect(parseLedger(fixture('ledger-v1.json'))).toEqual(JSON.parse(fixture('ledger-v1.json')));
});

it('refuses a name that leaves no room for that of an approval', async () => {
  const spec = { rollout: { stages: stagesOf('prod') } };
  await create(spec, 'a'.repeat(248));
  await create({ rollout: { stages: stagesOf() } }, 'a'.repeat(253));
  await expect(create(spec, 'a'.repeat(249))).rejects.toThrow('up to 252 characters together');
});

it('needs approvals only for a Manual stage, says what they lack, and notices when that arrives', async () => {
  const scene = await newScene(server);
  const prod = await scene.addCluster('blue', { env: 'prod' });
  const { user, token } = await newIdentity(server, scene.name);
  const allow = (...resources: string[]) => grant(server, user, [{ apiGroups: ['*'], resources, verbs: ['*'] }]);
  await allow('fleettunings', 'fleettunings/status', 'namespaces', 'events');
  const controller = scene.fleet.run('--kubeconfig', server.kubeconfigFile({ token, namespace: scene.name }));
  const approve = () =>
    start(['rollout', 'approve', scene.name, '--stage', 'prod', '--kubeconfig', server.kubeconfigFile()]).ended;
  await scene.rollOut({ [KEY]: '10' }, { rollout: { stages: stagesOf() } });
  expect(JSON.stringify([controller.logs(), await server.audit({ user })])).not.toMatch(/approval/i);

  await scene.apply({ [KEY]: '20' }, { rollout: { stages: stagesOf('prod') } });
  await scene.shows('Reconciling', 'waits for approval; the controller may not list and watch RolloutApprovals');
  await allow('rolloutapprovals');
  const file = 'apply deploy/crds/rolloutapprovals.yaml';
  await scene.shows('Reconciling', file);
  expect(await approve()).toMatchObject({ code: 2, stderr: expect.stringContaining(file) });
  await installApprovalCrd(server);
  expect(await approve()).toMatchObject({ code: 0 });
  await prod.gets({ [KEY]: '20' });
  await controller.stop();
  await server.admin.delete(FLEET_TUNING, scene.name);
});

it('can be deleted, which orphans the keys; run works without it, and notices its return', async () => {
  const scene = await newScene(server);
  const blue = await scene.addCluster('blue');
  const runForAll = () => startTunebridge(['run', '--kubeconfig', server.kubeconfigFile()]);
  const first = runForAll();
  await scene.rollOut({ [KEY]: '10' });
  expect((await scene.tuning()).status.controller).toBe('tunebridge');

  await server.admin.delete('apiextensions.k8s.io/v1/CustomResourceDefinition', crd.metadata.name);
  await scene.reports('blue', 'OrphanedTuning');
  await first.stop();
  runForAll();
  await scene.putScope('vm.dirty_ratio = 5');
  await blue.gets({ [KEY]: '10', 'vm.dirty_ratio': '5' });

  await installFleetTuningCrd(server);
  await scene.rollOut({});
  await blue.gets({ 'vm.dirty_ratio': '5' });
  await until(async () => expect(reasonsIn((await scene.fleet.status('blue'))!)).not.toContain('OrphanedTuning'));
});
