import { stampOf } from '../../../src/api/content.js';
import { type GateTuned, type NodeObjects, nodes, profiles, tuneds } from '../../../src/gate/node-objects.js';
import { pods } from '../../../src/gate/pod.js';
import { layersTunedOf } from '../../../src/tuned/layers/tuned.js';

const place = (name: string) => ({ name, uid: `uid-${name}`, resourceVersion: '1' });

interface Shape {
  readonly include?: string;
  /** Without one it has no rule. */
  readonly priority?: number;
  readonly match?: readonly object[];
  readonly profile?: string;
  readonly value?: number;
  readonly pool?: string;
  readonly neverBlocks?: boolean;
}

export function tuned(name: string, shape: Shape = {}): GateTuned {
  const { include, priority, match, profile = name, value = 1, pool = 'default', neverBlocks = false } = shape;
  const data = `[main]\n${include ? `include=${include}` : ''}\n[sysctl]\nvm.swappiness=${value}`;
  const labels = { 'hypershift.openshift.io/nodePoolName': pool };
  const annotations = { 'tunebridge.dev/never-blocks': String(neverBlocks) };
  const recommend = priority === undefined ? [] : [{ profile, priority, match }];
  const spec = { profile: [{ name: profile, data }], recommend };
  return tuneds.decode({ metadata: { ...place(name), labels, annotations, generation: 1 }, spec })!;
}

export const layers = (pool = 'ALL') => tuned(layersTunedOf(pool), { pool, priority: 39, profile: 'layers' });

export function node(ready = 'True', bootID = 'boot') {
  return nodes.decode({
    metadata: place('n'),
    status: { conditions: [{ type: 'Ready', status: ready }], nodeInfo: { bootID } },
  });
}

export interface Said {
  readonly selected?: string;
  readonly applied?: string;
  readonly degraded?: string;
  readonly report?: object;
  readonly hash?: string | null;
}

function statusOf({ selected = 'db', applied = 'True/AsExpected', degraded = 'False/AsExpected' }: Said) {
  const conditions = Object.entries({ Applied: applied, Degraded: degraded }).map(([type, text]) => {
    const [status, reason] = text.split('/');
    return { type, status, reason, lastTransitionTime: '2025-01-01T00:00:00Z' };
  });
  return { tunedProfile: selected, conditions };
}

/** A node whose agent has reported on exactly these Tuneds. */
export function reported(all: readonly GateTuned[], said: Said = {}): NodeObjects {
  const report = { version: 1, tuneds: Object.fromEntries(all.map((one) => [one.name, stampOf(one)])), ...said.report };
  const annotations = {
    'tunebridge.dev/report': JSON.stringify(report),
    'tunebridge.dev/boot-id': 'boot',
    ...(said.hash === null ? {} : { 'tunebridge.dev/content-hash': 'hash' }),
  };
  const metadata = { ...place('n'), labels: { 'app.kubernetes.io/managed-by': 'tunebridge' }, annotations };
  const status = statusOf(said);
  const profile = profiles.decode({ metadata, spec: { config: { tunedProfile: status.tunedProfile } }, status });
  return { node: node(), profile, tuneds: all };
}

/** The same, under the Node Tuning Operator. */
export function operated(all: readonly GateTuned[], said: Said = {}): NodeObjects {
  const texts = all.flatMap(({ files }) => files.map(({ name, text }) => ({ name, data: text })));
  const status = statusOf(said);
  const spec = { config: { tunedProfile: status.tunedProfile }, profile: texts };
  return { node: node(), profile: profiles.decode({ metadata: place('n'), spec, status }), tuneds: all };
}

export const running = (name: string, containerID: string, startedAt?: string) => ({
  name,
  containerID,
  state: { running: { startedAt } },
});

export function pod(named: string | undefined, statuses: readonly object[] = [], metadata: object = {}) {
  return pods.decode({
    metadata: {
      ...place('p'),
      namespace: 'ns',
      labels: named && { 'tunebridge.dev/wait-for-tuning': named },
      ...metadata,
    },
    spec: {
      nodeName: 'n',
      initContainers: [{ name: 'side', restartPolicy: 'Always' }, { name: 'init' }],
      containers: [{ name: 'db' }],
    },
    status: { containerStatuses: statuses },
  })!;
}
