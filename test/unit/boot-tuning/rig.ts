import { tuningEnsurer } from '../../../src/mutator/boot-tuning/ensurer.js';
import { type BlockOptions, planBlock } from '../../../src/mutator/boot-tuning/plan.js';
import { type ClusterInputs, inputsOf, workerPoolLabel } from '../../../src/mutator/boot-tuning/pool-inputs.js';
import type { Envelope } from '../../../src/source/source.js';
import { yamlOf } from '../../support/tuning-files.js';

export function sourceOf(...tuneds: unknown[]): Envelope {
  return { namespace: 'cp', name: 'mine', pool: 'w', text: yamlOf(...tuneds), findings: [] };
}

export interface Admission {
  readonly text?: string;
  readonly old?: string;
  readonly clusters?: readonly string[];
  readonly ledger?: string;
  readonly allowsProgramKeys?: boolean;
  readonly stock?: BlockOptions['stock'];
  readonly labels?: Record<string, string>;
}

/** The ensurer on this thread, for the pool `w`. A string in place of the sources is why the cache has none. */
export async function admit(sources: readonly Envelope[] | string, admission: Admission = {}) {
  const { text = '', old, clusters = ['blue'], ledger, allowsProgramKeys = false } = admission;
  const inputsFor = (): ClusterInputs[] | string =>
    typeof sources === 'string' ? sources : clusters.map((name) => inputsOf(name, 'w', sources, ledger));
  const ensurer = tuningEnsurer({
    cache: { inputsFor },
    planners: { plan: async (question) => planBlock(question) },
    settings: { allowsProgramKeys, stock: admission.stock },
  });
  const warnings: string[] = [];
  const file = await ensurer.ensureKubernetesGeneralConfiguration!(text, {
    namespace: 'cp',
    name: 'osc',
    labels: admission.labels ?? { [workerPoolLabel]: 'w' },
    cluster: () => Promise.reject(new Error('there is no Cluster')),
    warn: (warning) => warnings.push(warning),
    old,
  });
  return { file, warnings, lines: file.split('\n').filter((line) => /^[^#]/.test(line)) };
}
