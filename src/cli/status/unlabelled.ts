import { privateSourceValue, sourceLabel, statusLabel } from '../../api/names.js';
import type { KubeClient } from '../../kube/client.js';
import { labelledConfigMaps } from '../../kube/configmaps.js';
import { keyOf, type Versioned, versionOf } from '../../kube/resource.js';
import { systemClock as clock, memoizeFor } from '../../runtime/clock.js';
import { envelopeOf } from '../../source/source.js';
import type { Inquiry, StatusFinding } from './findings.js';

/**
 * @reference status A source that lacks its label
 * Where a cluster's namespace has no source of yours, a ConfigMap that has a source's annotation and key gets the warning
 * `NotASource`, unless its label is `"false"`. `status` looks at up to 200 ConfigMaps in each of three such namespaces. Name any other with `-n`.
 */

/** A fleet that is tuned by FleetTunings alone has no source in any namespace. */
const maxNamespaces = 3;
const maxConfigMaps = 200;
/** `--watch` looks twice a second. */
const maxAgeMs = 10_000;
const labelSelector = `${sourceLabel} notin (true,false,${privateSourceValue}),!${statusLabel}`;

/** Finds the ConfigMaps that would be sources if they had the label. It is only a hint, so a failure finds none. */
export function unlabelledReader(client: KubeClient): (namespaces: readonly string[]) => Promise<Versioned[]> {
  const read = memoizeFor(clock, maxAgeMs, (namespace) => listIn(client, namespace).catch(() => []));
  return async (namespaces) =>
    (await Promise.all([...new Set(namespaces)].toSorted().slice(0, maxNamespaces).map(read))).flat();
}

export function unlabelledFindings({ unlabelled = [], kubectl }: Inquiry): StatusFinding[] {
  return unlabelled.map((one) => ({
    subjects: [`configmap/${keyOf(one)}`],
    severity: 'warning',
    reason: 'NotASource',
    message: `it looks like a source, but goes nowhere without the label ${sourceLabel}: "true"`,
    isFault: false,
    next: [kubectl('-n', one.namespace, 'label', '--overwrite', 'configmap', one.name, `${sourceLabel}=true`)],
  }));
}

async function listIn(client: KubeClient, namespace: string): Promise<Versioned[]> {
  const collection = labelledConfigMaps(namespace, labelSelector, (one) => {
    const { pool, text } = envelopeOf(one);
    return pool === undefined || text === undefined ? undefined : versionOf(one);
  });
  const { items } = await client.page(collection, maxConfigMaps);
  return items.flatMap((raw) => collection.resource.decode(raw) ?? []);
}
