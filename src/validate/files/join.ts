import once from 'lodash/once.js';
import type { StringMap } from '../../api/tuned.js';
import { finding, indexBy } from '../model.js';
import { type FileContents, type FileInput, holdsTuning, homesOf } from './model.js';
import { reachOf } from './reach.js';

export interface Defaults {
  /** For inputs whose pool is not known. */
  readonly nodepool?: string;
  /** For objects that name none. Without it, they join the others, if those are all in one. */
  readonly namespace?: string;
  /** All the labels of the cluster that is meant. Without them, it may be any. */
  readonly clusterLabels?: StringMap;
}

/** Settles each input's namespace and pools, which other files may decide. */
export function joinFiles(files: readonly FileContents[], defaults: Defaults): FileInput[] {
  const read = files.flatMap(({ inputs }) => inputs);
  const nodePools = files.flatMap((file) => file.nodePools);
  const named = new Set([...read, ...nodePools].map(({ namespace }) => namespace).filter(Boolean));
  const fallback = defaults.namespace ?? (named.size === 1 ? [...named].join('') : 'default');

  const listers = indexBy(nodePools, (pool) => pool.configMaps.map((name) => `${pool.namespace || fallback}/${name}`));
  const inputs = read.map((one): FileInput => {
    const namespace = one.namespace || fallback;
    const input = { ...one, namespace, configMap: one.configMap && { ...one.configMap, namespace } };
    const listing = listers.get(`${input.namespace}/${input.name}`);
    if (listing !== undefined && input.ifListed !== undefined) {
      const pools = [...new Set(listing.map(({ name }) => name))];
      const hostedClusters = listing.map(({ cluster }) => cluster);
      return { ...input, role: 'admin', findings: input.ifListed, pools, hostedClusters };
    }
    const isOpen = (input.role === 'admin' || input.role === 'tuneds') && input.pools.length === 0;
    return isOpen && defaults.nodepool !== undefined ? { ...input, pools: [defaults.nodepool] } : input;
  });
  const unnamed = defaults.namespace === undefined && !named.has(fallback) ? fallback : undefined;
  return withReach(withTwinsFaulted(withLastVersions(inputs)), files, defaults, unnamed);
}

/**
 * Takes its layer from each FleetTuning that selects the cluster in none of the inputs' namespaces.
 * `unnamed` only stands in for a namespace that nobody has named, so nothing is known of it.
 */
function withReach(
  inputs: readonly FileInput[],
  files: readonly FileContents[],
  { clusterLabels: labels, namespace: given }: Defaults,
  unnamed: string | undefined,
): FileInput[] {
  const namespaces = once(() => new Map(files.flatMap((file) => file.namespaces())));
  const homes = new Set(inputs.filter((one) => holdsTuning(one) || one.role === 'scope').flatMap(homesOf));
  const candidates = given === undefined && homes.size > 0 ? [...homes] : [given, ...homes];
  return inputs.map((input) => {
    const { fleetSpec: spec } = input;
    if (spec === undefined) return input;
    const reachIn: FileInput['reachIn'] = (namespace) =>
      spec.namespaceSelector === undefined || namespace === undefined || namespace === unnamed
        ? reachOf(spec, { labels })
        : reachOf(spec, { labels, namespace, namespaceLabels: namespaces().get(namespace) });
    const isSelected = reachIn(undefined) !== undefined && candidates.some(reachIn);
    return { ...input, reachIn, layer: isSelected ? input.layer : undefined };
  });
}

/** What makes two inputs versions of one object. */
export function objectKeyOf({ role, namespace, name, id }: FileInput): string {
  if (role === 'fleettuning') return `${role} ${name}`;
  return role === 'source' || role === 'admin' || role === 'scope' ? `${role} ${namespace}/${name}` : id;
}

/** A server holds one ConfigMap of a name, the one that was applied last. */
function withLastVersions(inputs: readonly FileInput[]): FileInput[] {
  const lasts = new Map(inputs.map((input) => [objectKeyOf(input), input]));
  return inputs.map((input) => {
    const last = lasts.get(objectKeyOf(input)) ?? input;
    return last === input ? input : { ...input, pools: [], replaced: { by: last.id, pools: input.pools } };
  });
}

/** Faults each ConfigMap that holds the same scope as an earlier one of its namespace, for the same clusters. */
function withTwinsFaulted(inputs: readonly FileInput[]): FileInput[] {
  const firsts = new Map<string, string>();
  return inputs.map((input) => {
    const { role, layer, replaced, namespace, cluster, name, findings } = input;
    if (role !== 'scope' || layer === undefined || replaced !== undefined) return input;
    const key = JSON.stringify([namespace, layer.nodePools, cluster]);
    const first = firsts.get(key) ?? name;
    firsts.set(key, first);
    if (first === name) return input;
    const twin = finding('InvalidScope', undefined, `it holds the same scope as ${first}; merge the two`);
    return { ...input, layer: undefined, findings: [...findings, twin] };
  });
}
