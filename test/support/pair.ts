import type { ApiEndpoint } from '../../hack/lib/endpoint.js';
import { eventually } from '../../hack/lib/eventually.js';
import type { KubeObject, Manifest } from '../../hack/lib/objects.js';
import { type SourceOptions, sourceConfigMap, tunedText, valueIn } from '../../hack/lib/tuning.js';
import { startTunebridge, tunebridge } from './processes.js';
import { hosted as sharedHosted, management as sharedManagement, uniqueNamespace } from './servers.js';

const BARRIER = 'barrier';

/** A namespace of sources and the hosted namespace that they go to. Both have the same name. */
export class Pair {
  #barriers = 0;

  constructor(
    readonly management: ApiEndpoint,
    readonly hosted: ApiEndpoint,
    readonly namespace: string,
  ) {}

  /** A flag that is given again, later, wins. */
  flags(): string[] {
    const { management, hosted, namespace } = this;
    const kubeconfigs = ['--kubeconfig', management.kubeconfigFile(), '--hosted-kubeconfig', hosted.kubeconfigFile()];
    return [...kubeconfigs, '-n', namespace, '--target-namespace', namespace];
  }

  run(...flags: string[]) {
    return startTunebridge(['run', ...this.flags(), ...flags]);
  }

  sync(...flags: string[]) {
    return tunebridge(['sync', ...this.flags(), ...flags]);
  }

  diff(...flags: string[]) {
    return tunebridge(['diff', ...this.flags(), ...flags]);
  }

  /** Creates or wholly replaces a ConfigMap. */
  async put(configMap: Manifest): Promise<KubeObject> {
    const { admin } = this.management;
    const placed = { ...configMap, metadata: { ...configMap.metadata, namespace: this.namespace } };
    const exists = await admin.find('ConfigMap', `${this.namespace}/${configMap.metadata.name}`);
    return exists ? admin.replace(placed) : admin.create(placed);
  }

  putSource(options: Omit<SourceOptions, 'namespace'> = {}): Promise<KubeObject> {
    return this.put(sourceConfigMap({ ...options, namespace: this.namespace }));
  }

  deleteSource(name = 'tuned-workers'): Promise<void> {
    return this.management.admin.delete('ConfigMap', `${this.namespace}/${name}`);
  }

  createTuned({ metadata, spec = {} }: Pick<Manifest, 'metadata'> & { spec?: unknown }): Promise<KubeObject> {
    const placed = { ...metadata, namespace: this.namespace };
    return this.hosted.admin.create({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata: placed, spec });
  }

  tuned(name: string): Promise<KubeObject | undefined> {
    return this.hosted.admin.find('Tuned', `${this.namespace}/${name}`);
  }

  /** Without the one that `settle` uses. */
  async tuneds(): Promise<KubeObject[]> {
    const all = await this.hosted.admin.list('Tuned', this.namespace);
    return all.filter(({ metadata }) => !metadata.name.startsWith(BARRIER));
  }

  /** Each Tuned's `valueIn`, by name. */
  async values(): Promise<Record<string, string | undefined>> {
    return Object.fromEntries((await this.tuneds()).map((tuned) => [tuned.metadata.name, valueIn(tuned)]));
  }

  /** The controller's hosted writes, refused ones too, as `verb name`. Those that `settle` causes are left out. */
  async writes(): Promise<string[]> {
    const entries = await this.hosted.writes({ namespace: this.namespace });
    return entries.map((entry) => `${entry.verb} ${entry.objectRef?.name}`).filter((line) => !line.includes(BARRIER));
  }

  /** Every edit has a Normal one. */
  events(type: 'Warning' | 'Normal' = 'Warning'): Promise<KubeObject[]> {
    return this.management.admin.list('v1/Event', this.namespace, { fieldSelector: `type=${type}` });
  }

  /**
   * For showing that something does not happen. It sends edits through a pool of its own and waits for
   * each, so a running controller has by then acted on everything that came before.
   */
  async settle(): Promise<void> {
    for (let round = 0; round < 3; round++) {
      const value = String(++this.#barriers);
      await this.putSource({ pool: BARRIER, text: tunedText({ name: BARRIER, value }) });
      await eventually(
        async () => {
          const all = await this.hosted.admin.list('Tuned', this.namespace);
          return all.some((tuned) => tuned.metadata.name.startsWith(BARRIER) && valueIn(tuned) === value);
        },
        { timeoutMs: 60_000 },
      );
    }
  }
}

export async function newPair(management: ApiEndpoint = sharedManagement, hosted: ApiEndpoint = sharedHosted) {
  return new Pair(management, hosted, await uniqueNamespace(management, hosted));
}
