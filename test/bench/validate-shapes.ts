import times from 'lodash/times.js';
import { sourceConfigMap } from '../../hack/lib/tuning.js';
import type { ValidateOptions } from '../../src/validate/validate.js';
import { fleetTuning, generatedSource, scopeConfigMap } from '../support/generated.js';
import { adminConfigMap, nodePool } from '../support/tuning-files.js';

/** An input that a careless check takes more than linear time over. */
export interface Shape {
  /** `N` stands for its size. */
  readonly what: string;
  readonly size: number;
  /** Each is a file, in a folder of its own. */
  readonly objects: (size: number) => readonly object[];
  /** They are all sources of one pool, so the webhook can be given them. */
  readonly isOnePool?: true;
  /** It is past the limit of work, so what is measured is how soon it is refused. */
  readonly isRefused?: true;
  readonly options?: Partial<ValidateOptions>;
}

type Profile = readonly [name: string, data: string];

function tuned(name: string, profiles: readonly Profile[], recommend: readonly object[], annotations?: object) {
  const profile = profiles.map(([its, data]) => ({ name: its, data }));
  return { kind: 'Tuned', metadata: { name, annotations }, spec: { profile, recommend } };
}

function source(name: string, document: object, pool = 'workers', namespace = 'cp', labels = {}) {
  return sourceConfigMap({ namespace, name, pool, labels, text: JSON.stringify(document) });
}

const rule = (profile: string, match?: object[]) => ({ profile, priority: 20, match });
const ruleFor = (profile: string, index: number) => rule(profile, [{ label: `l${index}` }]);
const lines = (size: number, line: (index: number) => string) => times(size, line).join('\n');
const swapping = (name: string) => tuned(name, [[name, '[sysctl]\nvm.swappiness=1']], [rule(name)]);
const nested = (depth: number, match: object[]): object[] =>
  depth === 1 ? match : [{ label: `d${depth}`, match: nested(depth - 1, match) }];
const leaves = (size: number, more?: object) => times(size, (n) => ({ label: `${n}`, ...more }));
const fleet = (index: number, spec: object) => ({ ...fleetTuning(spec), metadata: { name: `f${index}` } });

const including = (name: string, base: string, index: number) =>
  tuned(name, [[name, `[main]\ninclude=${base}\n[sysctl]\nvm.swappiness=1`]], [ruleFor(name, index)]);
const ofKeys = (name: string, size: number) =>
  source(name, tuned(name, [[name, `[sysfs]\n${lines(size, (at) => `/sys/f${at}=1`)}`]], []));

function sharingOneProfile(sources: number, keys: number): object[] {
  return [...times(sources, (at) => source(`s${at}`, including(`t${at}`, 'base', at))), ofKeys('base', keys)];
}

function commonAndNarrowed(common: number, narrowed: number): object[] {
  const forCluster = (at: number) => ({ 'tunebridge.dev/cluster': `c${at}` });
  return [
    ...times(narrowed, (at) => source(`n${at}`, including(`n${at}`, 't0', -1), 'workers', 'cp', forCluster(at))),
    ...sharingOneProfile(common, 20),
  ];
}

function oneSource(what: string, size: number, document: (size: number) => object): Shape {
  return { what, size, objects: (n) => [source('a', document(n))], isOnePool: true };
}

function oneProfile(what: string, size: number, data: (size: number) => string): Shape {
  return oneSource(what, size, (n) => tuned('a', [['a', data(n)]], [rule('a')]));
}

const ofOneSource: Shape[] = [
  oneSource('a 27-deep match with N leaves', 10_000, (n) =>
    tuned(
      'a',
      [],
      [
        rule('balanced', nested(27, leaves(200, { value: 'x' }))),
        rule('powersave', nested(27, leaves(n, { value: 'y' }))),
      ],
    ),
  ),
  oneSource('N misspelt includes', 3800, (n) =>
    tuned(
      'a',
      times(n, (at) => [`profile-${at}`, `[main]\ninclude=porfile-${at + 1}`]),
      [],
    ),
  ),
  oneSource('N rules, each for its own profile', 2000, (n) =>
    tuned(
      'a',
      times(n, (at) => [`p${at}`, `[main]\ninclude=q${at}`]),
      times(n, (at) => ruleFor(`p${at}`, at)),
    ),
  ),
  oneSource('N rules for one profile of as many includes and sections', 2000, (n) =>
    tuned(
      'a',
      [['a', `[main]\ninclude=${times(n, (at) => `-i${at}`).join()}\n${lines(n, (at) => `[s${at}]`)}`]],
      times(n, (at) => ruleFor('a', at)),
    ),
  ),
  oneSource('N rules that share 400 kernel arguments', 2000, (n) =>
    tuned(
      'a',
      [
        ['base', `[bootloader]\ncmdline=${times(400, (at) => `module.option=${at}`).join(' ')}`],
        ...times(n, (at): Profile => [`p${at}`, `[main]\ninclude=base\n[bootloader]\ncmdline_a=-a${at}`]),
      ],
      times(n, (at) => ruleFor(`p${at}`, at)),
    ),
  ),
  oneSource('N rules that match a pod', 2000, (n) =>
    tuned(
      'a',
      [],
      times(n, (at) => rule('balanced', [{ label: `l${at}`, match: [{ label: 'app', type: 'pod' }] }])),
    ),
  ),
  oneSource('N profiles in chains of 30 includes', 3000, (n) =>
    tuned(
      'a',
      times(n, (at) => [`p${at}`, at % 30 ? `[main]\ninclude=p${at - 1}` : '']),
      [],
    ),
  ),
  oneSource('N unknown keys, and as many entries in two annotations', 8000, (n) =>
    tuned('a', [['a', `[sysctl]\n${lines(n, (at) => `net.ipv4.tcp_setting_${at}=1`)}`]], [rule('a')], {
      'tunebridge.dev/ignore': 'PriorityTie,'.repeat(n),
      'tunebridge.dev/accept-skipped': 'pod-match,'.repeat(n),
    }),
  ),
  oneSource('N unknown fields', 8000, (n) => ({
    ...swapping('a'),
    ...Object.fromEntries(times(n, (at) => [`field${at}`, 1])),
  })),
  oneProfile(
    'N variables, and as many misspelt',
    8000,
    (n) => `[variables]\n${lines(n, (at) => `value_${at}=1\nv${at}=\${vlaue_${at}}`)}`,
  ),
  oneProfile(
    'a value of N calls that do not expand',
    32_000,
    (n) => `[sysfs]\n/sys/a=${times(n, (at) => `\\\${v${at}}`).join('')}`,
  ),
];

const ofManyObjects: Shape[] = [
  {
    what: 'N sources in one pool, each with a misspelt include',
    size: 1000,
    isOnePool: true,
    objects: (n) => [
      ...times(n, (at) =>
        source(
          `s${at}`,
          tuned(`t${at}`, [[`profile-${at}`, `[main]\ninclude=porfile-${at}`]], [ruleFor(`profile-${at}`, at)]),
        ),
      ),
      generatedSource('workers'),
    ],
  },
  {
    what: 'N sources that include one profile of 800 keys',
    size: 400,
    isOnePool: true,
    objects: (n) => sharingOneProfile(n, 800),
  },
  {
    what: 'N sources that include one profile of twice as many keys, refused',
    size: 2000,
    isRefused: true,
    objects: (n) => sharingOneProfile(n, 2 * n),
  },
  { what: 'N narrowed sources beside 200 common ones', size: 200, objects: (n) => commonAndNarrowed(200, n) },
  {
    what: 'N narrowed sources beside as many common ones, refused',
    size: 2000,
    isRefused: true,
    objects: (n) => commonAndNarrowed(n, n),
  },
  {
    what: 'N pools that list one ConfigMap of as many keys',
    size: 1000,
    objects: (n) => [
      adminConfigMap('a', tuned('a', [['a', `[sysfs]\n${lines(n, (at) => `/sys/f${at}=1`)}`]], [rule('a')])),
      ...times(n, (at) => nodePool(`p${at}`, `c${at}`, 'a')),
    ],
  },
  {
    what: 'N pools, each with a source, a scope and a FleetTuning',
    size: 400,
    objects: (n) =>
      times(n, (at) => [
        source(`s${at}`, swapping(`t${at}`), `p${at}`),
        scopeConfigMap({ 'vm.swappiness': '2' }, `p${at}`),
        fleet(at, { nodePools: [`p${at}`], sysctls: { 'vm.swappiness': '3' } }),
      ]).flat(),
  },
  {
    what: 'N namespaces, each with a source and a FleetTuning that selects it',
    size: 400,
    objects: (n) =>
      times(n, (at) => [
        { apiVersion: 'v1', kind: 'Namespace', metadata: { name: `n${at}`, labels: { team: `t${at}` } } },
        source('a', swapping('a'), 'workers', `n${at}`),
        fleet(at, {
          namespaceSelector: { matchLabels: { team: `t${at}` } },
          sysctls: { 'vm.swappiness': `${at % 100}` },
        }),
      ]).flat(),
  },
  {
    what: 'N pools under as many FleetTunings, and the Node Tuning Operator',
    size: 400,
    options: { target: undefined, isNto: true },
    objects: (n) =>
      times(n, (at) => [
        source(`s${at}`, swapping(`t${at}`), `p${at}`),
        fleet(at, { sysctls: { 'vm.swappiness': '2' } }),
      ]).flat(),
  },
  {
    what: 'N FleetTunings that may all conflict',
    size: 1000,
    objects: (n) =>
      times(n, (at) =>
        fleet(at, {
          clusterSelector: { matchLabels: { [`l${at}`]: 'x' } },
          sysctls: { 'fs.file-max': `${100_000 + at}` },
        }),
      ),
  },
  {
    what: 'two FleetTunings with N requirements each',
    size: 4000,
    objects: (n) => {
      const matchExpressions = times(n, (at) => ({ key: 'a', operator: 'NotIn', values: [`v${at}`] }));
      return times(2, (at) =>
        fleet(at, { clusterSelector: { matchExpressions }, sysctls: { 'vm.swappiness': `${at}` } }),
      );
    },
  },
  {
    what: 'N scopes, each for one cluster, over a source and a FleetTuning',
    size: 1000,
    objects: (n) => [
      source('a', swapping('a')),
      fleet(0, { sysctls: { 'vm.swappiness': '3' } }),
      ...times(n, (at) => scopeConfigMap({ 'vm.swappiness': '2' }, undefined, 'cp', `c${at}`)),
    ],
  },
];

export const shapes: readonly Shape[] = [...ofOneSource, ...ofManyObjects];
