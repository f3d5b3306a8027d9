import groupBy from 'lodash/groupBy.js';
import once from 'lodash/once.js';
import sortBy from 'lodash/sortBy.js';
import type { ClusterStatus } from '../../api/status.js';
import type { LayerAccount } from '../../plan/facts.js';
import type { PresentTuned } from '../../plan/model.js';
import { layerIdOf, partsOf, type SourceContent } from '../../tuned/layers/stack.js';
import { digestOfTuned } from '../../tuned/layers/whole.js';

/** Their share of a status. Past it they are not taken up, and their Tuneds are held instead. */
const maxInheritedBytes = 90_000;

export type LayersToInherit = Pick<ClusterStatus, 'inheritedLayers' | 'inheritedTuneds'>;

/**
 * The hosted keys and Tuneds whose layers the management cluster does not know, if any. The cluster's owner decides how
 * many. Both maps are by pool.
 */
export function layersToInherit(
  present: ReadonlyMap<string | undefined, readonly PresentTuned[]>,
  generated: ReadonlyMap<string, SourceContent>,
  account: () => LayerAccount,
): LayersToInherit {
  const declared = new Set(
    [...generated].flatMap(([pool, content]) => partsOf(content).map(({ layer }) => layerIdOf(layer, pool))),
  );
  const ledger = once(account);
  const isKnown = (id: string): boolean => declared.has(id) || ledger().knows(id);
  const unknown = <T extends { readonly layer: string }>(
    of: (tuned: PresentTuned) => readonly T[],
  ): (T & { pool: string })[] => {
    const hosted = [...present].flatMap(([pool = '', tuneds]) => tuneds.flatMap(of).map((one) => ({ ...one, pool })));
    return sortBy(
      hosted.filter(({ layer, pool }) => !isKnown(layerIdOf(layer, pool))),
      'pool',
    );
  };
  const keys = unknown(({ layered = [] }) => layered);
  const alike = groupBy(
    unknown(({ whole }) => (whole ? [whole] : [])),
    ({ layer, tuned }) => `${layer} ${tuned.name} ${digestOfTuned(tuned)}`,
  );
  const tuneds = sortBy(Object.entries(alike), 0).flatMap(([, same]) =>
    same.slice(0, 1).map(({ layer, tuned }) => ({ pools: same.map(({ pool }) => pool), layer, tuned })),
  );
  if (Buffer.byteLength(JSON.stringify([...keys, ...tuneds], undefined, 8)) > maxInheritedBytes) return {};
  return {
    inheritedLayers: keys.length > 0 ? keys : undefined,
    inheritedTuneds: tuneds.length > 0 ? tuneds : undefined,
  };
}
