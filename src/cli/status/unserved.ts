import { kubeconfigLabel } from '../../api/names.js';
import { keyOf } from '../../kube/resource.js';
import type { RegisteringObject } from '../common/registrations.js';
import { folded, type Inquiry, type StatusFinding } from './findings.js';
import { ourLabel } from './leases.js';
import { asksForTuning, declaredIn } from './leftovers.js';
import { labelReader, maySelectCluster } from './rollouts.js';

/**
 * @reference status Clusters that have no status
 * A Secret with our label gets `NotServed`. A `HostedControlPlane` or a `Cluster` may be none of tunebridge's business, and
 * `status` cannot see a controller's `-n` or `--namespace-selector`, so the first row that applies decides:
 *
 * | If | `NotServed` is |
 * |---|---|
 * | A controller has generated a ledger or a source for it | An error |
 * | No cluster of its kind has a status | Not shown |
 * | Its namespace has a source or a scope | An error |
 * | No FleetTuning may select it | Not shown |
 * | Another cluster in its namespace has a status | An error |
 * | Otherwise | A note, which does not change the exit code |
 *
 * It reads no Secret's data, so it cannot tell Argo CD's entry for the management cluster from a cluster that no
 * shard selects. Where other Secrets of Argo CD's in the namespace are served, either gets a note.
 */

const verdicts = {
  meant: {
    severity: 'error',
    message:
      'it is registered, and has no status; check that a controller runs, and that its -n, --discover and selectors cover it',
  },
  selected: {
    severity: 'note',
    message:
      "a FleetTuning may select it, and it has no status; unless it is left out on purpose, check that a controller's -n and selectors cover it",
  },
  ofArgoCd: {
    severity: 'note',
    message: `Argo CD has it, and it is not tuned; check that a controller's selectors cover it, or if it is the management cluster, label its Secret ${kubeconfigLabel}=false`,
  },
} as const;

/** Clusters that are registered, and that no controller has taken up. */
export function unserved(inquiry: Inquiry): StatusFinding[] {
  const { statuses, registrations, covers, kubectl } = inquiry;
  const served = new Set(statuses.map(keyOf));
  const verdictOn = judgeOf(inquiry, served);
  const findings = registrations.flatMap((one): StatusFinding | [] => {
    const verdict = !served.has(keyOf(one)) && covers(one.namespace, one.name) && verdictOn(one);
    if (!verdict) return [];
    const { severity, message } = verdicts[verdict];
    const next = [kubectl('get', 'pods', '-A', '-l', ourLabel)];
    return { subjects: [keyOf(one)], severity, reason: 'NotServed', message, isFault: severity === 'error', next };
  });
  return folded(findings, ({ message }) => message);
}

function judgeOf(
  inquiry: Inquiry,
  served: ReadonlySet<string>,
): (one: RegisteringObject) => keyof typeof verdicts | undefined {
  const { statuses, registrations, generated, fleetTunings } = inquiry;
  const namespacesOf = (all: readonly { namespace: string }[]): Set<string> =>
    new Set(all.map(({ namespace }) => namespace));
  const kinds = new Set(statuses.map(({ registration }) => registration?.kind));
  // One shard generates for the clusters of all, and for those of none.
  const seen = new Set(generated.map(({ namespace, cluster }) => keyOf({ namespace, name: cluster })));
  const [tuned, covered] = [namespacesOf(declaredIn(inquiry)), namespacesOf(statuses)];
  const ofHyperShift = namespacesOf(registrations.filter(({ kind }) => kind === 'HostedControlPlane'));
  const ofArgoCd = namespacesOf(
    registrations.filter((one) => one.argoCdSecret && !asksForTuning(one) && served.has(keyOf(one))),
  );
  const labelsOf = labelReader(inquiry);
  return (one) => {
    const { kind, namespace, argoCdSecret } = one;
    if (asksForTuning(one)) return 'meant';
    if (argoCdSecret !== undefined) return ofArgoCd.has(namespace) ? 'ofArgoCd' : undefined;
    if (seen.has(keyOf(one))) return 'meant';
    if (!kinds.has(kind) || (kind === 'Cluster' && ofHyperShift.has(namespace))) return undefined;
    if (tuned.has(namespace)) return 'meant';
    if (!fleetTunings.some((tuning) => maySelectCluster(tuning, one, labelsOf))) return undefined;
    return covered.has(namespace) ? 'meant' : 'selected';
  };
}
