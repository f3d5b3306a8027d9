import type { Envelope } from '../source/source.js';
import type { TuningReading } from '../source/tuning.js';
import type { ReadInput } from './validate.js';

/** A source ConfigMap as an input. Its id is `namespace/name`, and its lines count in its tuning text. */
export function inputOf(
  { namespace, name, pool, cluster, ignore, isGenerated, findings }: Envelope,
  tuning: TuningReading,
): ReadInput {
  return {
    id: `${namespace}/${name}`,
    name,
    namespace,
    pools: pool === undefined ? [] : [pool],
    cluster,
    ignore,
    isGenerated,
    manifests: tuning.state === 'read' ? tuning.manifests : [],
    findings: [...findings, ...tuning.findings],
  };
}
