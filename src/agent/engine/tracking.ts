/** A device can change its name, or be out of reach for a while, and still hold what we wrote. Its originals stay with it. */
import uniqBy from 'lodash/uniqBy.js';
import type { NodeView } from '../../tuned/plugins/on-node.js';
import type { EngineStore } from './records.js';

export interface DeviceTracker {
  /** What tells an id's device from every other in this boot, under any name. It is stored with the original. */
  markOf(id: string, node: NodeView): string | undefined;
  /** The id that it has now, or `undefined` if the device is gone for good. */
  follow(id: string, mark: string, node: NodeView): string | undefined;
  /** Whether the id is out of reach, and will come back as it was left. */
  isAway(id: string, mark: string | undefined, node: NodeView): boolean;
}

/** Moves a back end's records to the ids that their devices have now. The disk may lag, since it has the marks. */
export async function followDevices(
  { name, tracker }: { readonly name: string; readonly tracker?: DeviceTracker },
  store: EngineStore,
  node: NodeView,
): Promise<void> {
  const stored = store.state.backends[name];
  if (tracker === undefined || stored === undefined) return;
  const moves = Object.entries(stored.records).map(([from, record]) => ({
    from,
    to: record.device === undefined ? from : tracker.follow(from, record.device, node),
    record,
  }));
  if (moves.every(({ from, to }) => from === to)) return;
  // Of two for one id, the earlier has the true original.
  const kept = uniqBy(moves, 'to').flatMap(({ to, record }) => (to === undefined ? [] : [[to, record] as const]));
  const backends = { ...store.state.backends, [name]: { ...stored, records: Object.fromEntries(kept) } };
  await store.keep({ backends }, 'withNext');
}
