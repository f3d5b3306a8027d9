import { printable } from '../../runtime/errors.js';
import type { Ensurer } from '../ensurer.js';
import { joinFile, splitFile } from './block.js';
import type { BlockOptions, BlockPlan } from './plan.js';
import type { Planners } from './planners.js';
import { type ClusterInputs, workerPoolLabel } from './pool-inputs.js';

export interface TuningEnsurerOptions {
  /** Absent where there is no cluster to read. */
  readonly cache: { inputsFor(namespace: string, pool: string): ClusterInputs[] | string } | undefined;
  readonly planners: Pick<Planners, 'plan'>;
  readonly settings: BlockOptions;
}

/** The API server may cut a warning to 256 characters, and drops those after 4,096 in all. */
const maxWarningLength = 255;
const maxWarnings = 10;

/** Keeps a pool's sysctls in a block at the end of its kernel settings file. It never denies. */
export function tuningEnsurer({ cache, planners, settings }: TuningEnsurerOptions): Ensurer {
  const planFor = async (namespace: string, pool: string, former: readonly string[]): Promise<BlockPlan> => {
    const clusters = cache?.inputsFor(namespace, pool) ?? 'the webhook has no cluster to read; give it --kubeconfig';
    if (typeof clusters === 'string') return { state: 'unknown', why: clusters };
    return planners.plan({ ...settings, pool, clusters, former });
  };

  return {
    async ensureKubernetesGeneralConfiguration(text, { namespace, labels, old, warn }) {
      const pool = labels[workerPoolLabel];
      if (!pool) return text;
      const former = splitFile(old ?? text).block;
      const { own, hasLoneMarker } = splitFile(text, former);
      const plan = await planFor(namespace, pool, former);

      const warnings = [
        ...(hasLoneMarker ? ['its block has lost a marker; check the file for lines that were in the block'] : []),
        ...(plan.state === 'known' ? plan.warnings : [`it stays as it was, because ${plan.why}`]),
      ];
      const rest = warnings.length - maxWarnings;
      for (const warning of [...warnings.slice(0, maxWarnings), ...(rest > 0 ? [`and ${rest} more warnings`] : [])])
        warn(printable(`boot tuning of the pool ${pool}: ${warning}`, maxWarningLength));
      return joinFile(own, plan.state === 'known' ? plan.block : former);
    },
  };
}
