import { allPools, defaultNodePoolLabel, defaultPool, defaultTunedName, hostedPoolLabel } from '../api/names.js';
import type { StringMap } from '../api/tuned.js';
import type { NodeRecord } from './records.js';

type PooledNode = Pick<NodeRecord, 'labels' | 'isUninitialized'>;

/** OpenShift's kubelet registers its Node with this, and HyperShift labels every such Node afterwards. */
const openShiftLabel = 'node.openshift.io/os_id';
const controlPlaneLabel = 'node-role.kubernetes.io/control-plane';

export function namesPool({ labels }: PooledNode, poolLabel: string): boolean {
  return Object.hasOwn(labels, poolLabel) && labels[poolLabel] !== '';
}

/** Whether the Node itself shows that its platform has yet to label it. */
export function awaitsPool(node: PooledNode, poolLabel: string): boolean {
  const isHyperShift = poolLabel === defaultNodePoolLabel && openShiftLabel in node.labels;
  return !namesPool(node, poolLabel) && (isHyperShift || node.isUninitialized === true);
}

/**
 * Whether a Node that names no pool cannot be taken to be in `default`. Labels come late, so that is so wherever only
 * other pools are tuned. A control plane's nodes are seldom given a pool.
 */
export function isPoolUnknown(
  node: PooledNode,
  poolLabel: string,
  tuneds: readonly { readonly name: string; readonly labels: StringMap }[],
): boolean {
  if (namesPool(node, poolLabel)) return false;
  const pools = tuneds
    .map(({ name, labels }) => name !== defaultTunedName && labels[hostedPoolLabel])
    .filter((pool) => pool && pool !== allPools);
  const isOutside = pools.length > 0 && !pools.includes(defaultPool) && !(controlPlaneLabel in node.labels);
  return isOutside || awaitsPool(node, poolLabel);
}

/** The cause and the way out. */
export function whyPoolIsUnknown(poolLabel: string, nodeName = 'NODE'): string {
  const fix = `if that lasts, check --nodepool-label, or for a node in no pool run: kubectl label node ${nodeName} ${poolLabel}=${defaultPool} --overwrite`;
  return `the Node has no label ${poolLabel}, so its pool is not known yet; ${fix}`;
}
