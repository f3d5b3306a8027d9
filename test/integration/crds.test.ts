// These hold for our CRDs and for upstream's alike: run them with and without UPSTREAM_CRDS.
import { beforeAll, describe, expect, test } from 'vitest';
import type { Manifest } from '../../hack/lib/objects.js';
import { hosted, uniqueName, uniqueNamespace } from '../support/index.js';

type Kind = 'Tuned' | 'Profile';
type Good = [what: string, kind: Kind, value: object | undefined];
type Bad = [what: string, kind: Kind, value: object, field: string];

const { admin } = hosted;
const config = { tunedProfile: 'p' };
const profile = [{ name: 'p', data: '[sysctl]\nvm.swappiness=10\n' }];
const daemon = { debug: true, verbosity: 2, tunedConfig: { reapply_sysctl: false } };
const condition = { type: 'Applied', status: 'True', lastTransitionTime: '2025-01-02T03:04:05Z' };

const recommend = (fields: object) => ({ recommend: [{ profile: 'p', priority: 10, ...fields }] });
const match = (fields: object) => recommend({ match: [{ label: 'role', ...fields }] });
const withConfig = (fields: object) => ({ config: { ...config, ...fields } });

const GOOD_SPECS: Good[] = [
  ['no spec', 'Tuned', undefined],
  ['empty lists', 'Tuned', { profile: [], recommend: [] }],
  ['a profile', 'Tuned', { profile }],
  ['a profile with empty text', 'Tuned', { profile: [{ name: 'p', data: '' }] }],
  ['two profiles of one name', 'Tuned', { profile: [...profile, ...profile] }],
  ['priority 0', 'Tuned', recommend({ priority: 0 })],
  ['a priority past 32 bits', 'Tuned', recommend({ priority: 2 ** 40 })],
  ['daemon settings', 'Tuned', recommend({ operand: daemon })],
  ['an empty operand', 'Tuned', recommend({ operand: { tunedConfig: {} } })],
  ['MachineConfig labels', 'Tuned', recommend({ machineConfigLabels: { role: 'worker' } })],
  ['a node match', 'Tuned', match({ type: 'node', value: 'db' })],
  ['a pod match', 'Tuned', match({ type: 'pod' })],
  ['an empty label', 'Tuned', match({ label: '' })],
  ['anything inside a nested match', 'Tuned', match({ match: [{ type: 7, other: { match: [] } }] })],
  ...['Managed', 'Unmanaged', 'Force', 'Removed'].map(
    (managementState): Good => [`the state ${managementState}`, 'Tuned', { managementState }],
  ),
  ['no spec', 'Profile', undefined],
  ['an empty choice', 'Profile', withConfig({ tunedProfile: '' })],
  ['every field', 'Profile', { ...withConfig({ ...daemon, providerName: 'aws' }), profile }],
];

const BAD_SPECS: Bad[] = [
  ['an unknown state', 'Tuned', { managementState: 'managed' }, 'managementState'],
  ['an empty state', 'Tuned', { managementState: '' }, 'managementState'],
  ['no priority', 'Tuned', recommend({ priority: undefined }), 'recommend[0].priority'],
  ['a negative priority', 'Tuned', recommend({ priority: -1 }), 'recommend[0].priority'],
  ['a fractional priority', 'Tuned', recommend({ priority: 1.5 }), 'recommend[0].priority'],
  ['a quoted priority', 'Tuned', recommend({ priority: '1' }), 'recommend[0].priority'],
  ['no recommended profile', 'Tuned', recommend({ profile: undefined }), 'recommend[0].profile'],
  ['an empty recommended profile', 'Tuned', recommend({ profile: '' }), 'recommend[0].profile'],
  ['a number as a label', 'Tuned', recommend({ machineConfigLabels: { a: 1 } }), 'recommend[0].machineConfigLabels.a'],
  ['a quoted debug', 'Tuned', recommend({ operand: { debug: 'true' } }), 'recommend[0].operand.debug'],
  ['a quoted verbosity', 'Tuned', recommend({ operand: { verbosity: '2' } }), 'recommend[0].operand.verbosity'],
  ['a match with no label', 'Tuned', match({ label: undefined }), 'recommend[0].match[0].label'],
  ['an unknown match type', 'Tuned', match({ type: 'Node' }), 'recommend[0].match[0].type'],
  ['a boolean match value', 'Tuned', match({ value: true }), 'recommend[0].match[0].value'],
  ['a word as a nested match', 'Tuned', match({ match: ['role'] }), 'recommend[0].match[0].match[0]'],
  ['no config', 'Profile', { profile }, 'config'],
  ['no choice', 'Profile', { config: {} }, 'config.tunedProfile'],
  ['a quoted debug', 'Profile', withConfig({ debug: 'true' }), 'config.debug'],
  ['a number as a switch', 'Profile', withConfig({ tunedConfig: { reapply_sysctl: 1 } }), 'config.tunedConfig'],
  ...(['Tuned', 'Profile'] as const).flatMap((kind): Bad[] => [
    ['a map of profiles', kind, { config, profile: profile[0] }, 'profile'],
    ['a profile with no name', kind, { config, profile: [{ data: '' }] }, 'profile[0].name'],
    ['a profile with an empty name', kind, { config, profile: [{ name: '', data: '' }] }, 'profile[0].name'],
    ['a profile with no text', kind, { config, profile: [{ name: 'p' }] }, 'profile[0].data'],
  ]),
];

const GOOD_STATUSES: Good[] = [
  ['a condition', 'Tuned', { conditions: [{ ...condition, reason: 'AsExpected', message: 'Fine.' }] }],
  ['a free-form condition, twice', 'Tuned', { conditions: [condition, { ...condition, status: 'maybe' }] }],
  ['only a profile', 'Profile', config],
  ['every field', 'Profile', { ...config, observedGeneration: 1, conditions: [{ ...condition, reason: '' }] }],
];

const BAD_STATUSES: Bad[] = [
  ['no profile', 'Profile', { conditions: [condition] }, 'tunedProfile'],
  ['a quoted generation', 'Profile', { ...config, observedGeneration: '1' }, 'observedGeneration'],
  ...(['Tuned', 'Profile'] as const).flatMap((kind) =>
    [{ type: undefined }, { status: undefined }, { lastTransitionTime: undefined }, { lastTransitionTime: 'noon' }]
      .flatMap((change) => Object.entries(change))
      .map(([field, value]): Bad => {
        const status = { ...config, conditions: [{ ...condition, [field]: value }] };
        return [`${field} ${value ?? 'left out'}`, kind, status, `conditions[0].${field}`];
      }),
  ),
];

let namespace: string;
beforeAll(async () => {
  namespace = await uniqueNamespace(hosted);
});

function manifest(kind: Kind, spec?: object): Manifest {
  return { apiVersion: 'tuned.openshift.io/v1', kind, metadata: { name: uniqueName(), namespace }, spec };
}

async function writeStatus(kind: Kind, status?: object) {
  return admin.replace({ ...(await admin.create(manifest(kind))), status }, { subresource: 'status' });
}

function invalid(field: string) {
  return { statusCode: 422, message: expect.stringContaining(field) };
}

// The server delays creates by two seconds while a CRD is new, so the cases wait together.
describe.concurrent('the CRDs', () => {
  test.for(GOOD_SPECS)('keep %s in a %s', async ([, kind, spec]) => {
    expect((await admin.create(manifest(kind, spec))).spec).toEqual(spec);
  });

  test.for(BAD_SPECS)('refuse %s in a %s', async ([, kind, spec, field]) => {
    expect(await admin.create(manifest(kind, spec)).catch((error) => error)).toMatchObject(invalid(`spec.${field}`));
  });

  test.for(GOOD_STATUSES)('keep %s in the status of a %s', async ([, kind, status]) => {
    expect((await writeStatus(kind, status)).status).toEqual(status);
  });

  test.for(BAD_STATUSES)('refuse %s in the status of a %s', async ([, kind, status, field]) => {
    expect(await writeStatus(kind, status).catch((error) => error)).toMatchObject(invalid(field));
  });

  test('drop unknown fields', async () => {
    const created = await admin.create(manifest('Tuned', { ...match({ vaule: 'db' }), recomend: [] }));
    expect(created.spec).toEqual(match({}));
  });

  test.for(['Tuned', 'Profile'] as const)('ignore a status that is sent with a %s', async (kind) => {
    const created = await admin.create({ ...manifest(kind), status: { ...config, conditions: [condition] } });
    expect(created.status).toBeUndefined();
  });

  test.for([
    ['Tuned', { Valid: 'False' }],
    ['Profile', { Tuned: null, Applied: 'True', Degraded: null, Message: 'Done.' }],
  ] as const)('give kubectl the columns of a %s', async ([kind, columns]) => {
    const conditions = [
      { ...condition, message: 'Done.' },
      { ...condition, type: 'Valid', status: 'False' },
    ];
    const { name } = (await writeStatus(kind, { ...config, conditions })).metadata;
    const path = `/apis/tuned.openshift.io/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;
    const headers = { accept: 'application/json;as=Table;g=meta.k8s.io;v=v1' };
    const table = await admin.request('GET', path, { headers });

    const titles = table.columnDefinitions.map((column: { name: string }) => column.name);
    expect(titles).toEqual(['Name', ...Object.keys(columns), 'Age']);
    expect(table.rows[0].cells).toEqual([name, ...Object.values(columns), expect.any(String)]);
  });
});
