import memoize from 'lodash/memoize.js';
import { generatorAnnotation } from '../../api/names.js';
import { isError } from '../../api/problem.js';
import { layersLeaseOf } from '../../controller/generator/claims.js';
import { isHeldAt } from '../../kube/elector.js';
import { keyOf } from '../../kube/resource.js';
import { grouped } from '../../runtime/multi-map.js';
import { scopesFor } from '../../scopes/narrowing.js';
import { isGeneratedFor } from '../../scopes/progress.js';
import { narrowingOf } from '../../scopes/scope.js';
import { folded, type Inquiry, type StatusFinding } from './findings.js';
import { ourLabel } from './leases.js';

/** Scopes and FleetTunings go nowhere without the generator, which may be down, or be refused its writes, while all else runs. */
export function ungenerated(inquiry: Inquiry): StatusFinding[] {
  const { clusters, scopes, fleetTunings, leases, now, kubectl } = inquiry;
  const byPlace = grouped(scopes, (one) => `${one.namespace}/${narrowingOf(one) ?? ''}`);
  const commonOf = memoize((namespace: string) => scopesFor(byPlace.get(`${namespace}/`) ?? [], undefined).scopes);
  const held = new Map(leases.filter((lease) => isHeldAt(lease, now)).map((lease) => [keyOf(lease), lease]));
  const findings = clusters.flatMap(({ key, status, sources, isUntuned }): StatusFinding | [] => {
    const { namespace, name, controller, problems } = status;
    const { leaseNamespace: home = 'tunebridge' } = controller;
    const fault = (reason: string, message: string): StatusFinding => ({
      subjects: [key],
      severity: 'error',
      reason,
      message,
      isFault: true,
      next: [kubectl('-n', home, 'logs', '-l', ourLabel)],
    });
    const declared = byPlace.has(key)
      ? scopesFor([...(byPlace.get(`${namespace}/`) ?? []), ...(byPlace.get(key) ?? [])], name).scopes
      : commonOf(namespace);
    const generator = held.get(`${home}/${controller.name}`)?.annotations[generatorAnnotation];
    const isDown =
      generator !== undefined && ![generator, layersLeaseOf(generator)].some((lease) => held.has(`${home}/${lease}`));
    if (isDown && fleetTunings.length + (declared?.length ?? 0) + sources.length > 0)
      return fault(
        'GeneratorDown',
        `no shard holds the Lease ${home}/${layersLeaseOf(generator)}, so no scope or FleetTuning is acted on`,
      );
    // Each of these keeps a cluster's layers from following its scopes, and is told of in its own words.
    const isExplained =
      isUntuned ||
      controller.liveness === 'lapsed' ||
      problems.some((one) => isError(one) || ['UnknownCluster', 'LayersUndelivered'].includes(one.reason));
    if (
      isExplained ||
      declared === undefined ||
      isGeneratedFor(
        { status, sources: new Map(sources.map(({ pool, content }) => [pool, content])) },
        declared,
        undefined,
      )
    )
      return [];
    return fault(
      'ScopesNotGenerated',
      "its generated sources do not hold what its scopes declare; if that lasts, the controller's log says why",
    );
  });
  return folded(findings, ({ message }) => message);
}
