import { join } from 'node:path';
import { expect } from 'vitest';
import { installFleetTuningCrd } from '../../../hack/lib/crds.js';
import type { Manifest } from '../../../hack/lib/objects.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { kubeconfigSecret } from '../../../hack/lib/tuning.js';
import { newNode, started, type TestNode } from '../../support/agent.js';
import { until } from '../../support/fleet.js';
import { type ApiServer, ownServer, startTunebridge, tunebridge } from '../../support/index.js';
import { folderWith, yamlOf } from '../../support/tuning-files.js';

export const NAMESPACE = 'fleet';
const BOOTED = {
  'vm.swappiness': 60,
  'vm.dirty_ratio': 20,
  'vm.dirty_bytes': 0,
  'vm.max_map_count': 65530,
  'kernel.pid_max': 32768,
};

/** A repository's manifests, by file name. */
export type Tree = Readonly<Record<string, Manifest>>;

/** The clusters `blue` and `green`, each with a real agent in the pool `db`, and a GitOps tool that prunes. */
export class Platform {
  #applied: Tree = {};

  constructor(
    readonly management: ApiServer,
    readonly nodes: { readonly blue: TestNode; readonly green: TestNode },
  ) {}

  /** `said` is both streams. */
  async run(...args: string[]) {
    const env = { KUBECONFIG: this.management.kubeconfigFile({ namespace: NAMESPACE }) };
    const outcome = await tunebridge(args, { env });
    return { ...outcome, said: outcome.stdout + outcome.stderr };
  }

  /** Waits until `status` has this exit code and each of these texts. */
  statusShows(code: number, ...texts: string[]): Promise<string> {
    return until(async () => {
      const outcome = await this.run('status');
      for (const text of texts) expect(outcome.said).toContain(text);
      expect(outcome).toMatchObject({ code });
      return outcome.said;
    });
  }

  /** The applied tree with some files changed, or with `undefined` removed. */
  branch(changes: Readonly<Record<string, Manifest | undefined>>): Tree {
    const entries = Object.entries({ ...this.#applied, ...changes });
    return Object.fromEntries(entries.flatMap(([file, manifest]) => (manifest ? [[file, manifest]] : [])));
  }

  checkOut(tree: Tree): string {
    const files = Object.entries(tree).map(([file, manifest]) => [join('prod', file), yamlOf(manifest)]);
    return folderWith(Object.fromEntries(files));
  }

  async merge(tree: Tree, cause: string): Promise<void> {
    const { admin } = this.management;
    for (const [file, manifest] of Object.entries(tree)) {
      if (manifest === this.#applied[file]) continue;
      const annotations = { ...manifest.metadata.annotations, 'kubernetes.io/change-cause': cause };
      await admin.apply({ ...manifest, metadata: { ...manifest.metadata, annotations } }, { fieldManager: 'gitops' });
    }
    for (const [file, { apiVersion, kind, metadata }] of Object.entries(this.#applied)) {
      const key = [metadata.namespace, metadata.name].filter(Boolean).join('/');
      if (!(file in tree)) await admin.delete(`${apiVersion}/${kind}`, key);
    }
    this.#applied = tree;
  }

  async everyNodeHolds(key: string, value: number): Promise<void> {
    await Promise.all(Object.values(this.nodes).map((node) => node.holds(key, value)));
  }
}

/** Nodes belong to a whole server, so each cluster needs its own. The management cluster doubles as `blue`. */
export async function newPlatform(): Promise<Platform> {
  const [management, other] = await Promise.all([ownServer({ crds: true }), ownServer({ crds: true })]);
  await Promise.all([installFleetTuningCrd(management), management.admin.createNamespace(NAMESPACE)]);
  const addCluster = async (name: string, server: ApiServer) => {
    const node = await newNode(new ScratchHost(BOOTED), { server, pool: 'db' });
    const [kubeconfig, settings] = [server.kubeconfig(), { 'target-namespace': node.namespace }];
    await management.admin.create(kubeconfigSecret({ namespace: NAMESPACE, name, kubeconfig, settings }));
    await started(node.start('--verify-interval', '1s'));
    return node;
  };
  const [blue, green] = await Promise.all([addCluster('blue', management), addCluster('green', other)]);
  startTunebridge(['run', '--kubeconfig', management.kubeconfigFile(), '--adoption-delay', '0']);
  return new Platform(management, { blue, green });
}
