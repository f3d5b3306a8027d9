import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import uniqBy from 'lodash/uniqBy.js';
import { isSameData } from '../../api/stored.js';
import { viewOf } from '../../host/view.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { modulesBackend } from '../../tuned/plugins/modules.js';
import { kernelFileBackend } from '../../tuned/plugins/plugin.js';
import { builtInPlugins } from '../../tuned/plugins/registry.js';
import { refusalOf } from '../../tuned/refusals.js';
import { harmAtBoot, rankAtBoot } from '../../tuned/sysctl/boot.js';
import { pathOfSysctl, sysctlAt } from '../../tuned/sysctl/conf.js';
import { inOrderOfWriting } from '../../tuned/sysctl/order.js';
import { parseSysctlValue } from '../../tuned/sysctl/parse-value.js';
import { hasWildcard } from '../../tuned/wildcard.js';
import { filesResetBy, isMtu } from '../backends/sysfs.js';
import { type HostContext, PassReport } from '../engine/backend.js';
import { nodeBefore, placeOnNode } from '../engine/expand.js';
import type { ValueRecords } from '../engine/records.js';
import { starvationOn } from '../engine/starvation.js';
import { correctionFor, writeOnly } from '../engine/values.js';

export interface BootInputs {
  /** What the next boot should have. It differs from `inForce` by what is deferred. */
  readonly assignments: readonly Assignment[];
  readonly inForce: readonly Assignment[];
  /** Those of kernel files. */
  readonly records: ValueRecords;
  readonly isPaused?: true;
}

/** What a node can do for itself at boot, in this order. The agent does the rest when it starts. */
export interface NextBoot {
  readonly modules: readonly string[];
  readonly writes: readonly { readonly path: string; readonly value: string }[];
}

/** No glob, escape or specifier of tmpfiles.d can hide in these. */
const plainPath = /^\/(?:proc\/sys|sys)\/[\w./:@+,=#~-]+$/;

/** What pods bring and take away. It is not there at boot, and must cost no write of the unit's files. */
const shortLived = /^\/sys\/(?:devices\/virtual\/(?:net\/|block\/(?:loop|nbd))|fs\/cgroup\/kubepods)/;

/** The values that the agent had to write and the kernel kept, and deferred ones, whose time that boot is. */
export function nextBootOf(
  { inForce, assignments, records }: BootInputs,
  { root, allowsProgramKeys }: Pick<HostContext, 'root' | 'allowsProgramKeys'>,
): NextBoot {
  const pathsByKey = groupBy(Object.keys(records), (path) => records[path]?.key);
  const spelling = ({ key, id, value }: Assignment): string => `${key}\n${id}\n${value}`;
  const undeferred = new Set(inForce.map(spelling));
  const node = viewOf(root);
  const unplaced = ofChangedTypes(assignments, inForce);
  const placed = groupBy(
    placeOnNode(unplaced, builtInPlugins, nodeBefore(node, records), new PassReport()).assignments,
    'key',
  );

  const targetsOf = (one: Assignment): { path: string; wanted?: string }[] => {
    if (one.value !== undefined && unplaced.includes(one))
      return under(placed, one).flatMap(({ backend, id, value }) => {
        const path = backend === kernelFileBackend ? root.resolve(id) : undefined;
        return path === undefined || isShortLived(path, root) ? [] : { path, wanted: value };
      });
    if (!undeferred.has(spelling(one)))
      return one.backend === kernelFileBackend ? [{ path: root.resolve(one.id), wanted: one.value }] : [];
    return under(pathsByKey, one).map((path) => {
      const { isWritten, held, readsAs } = records[path] ?? {};
      const isFound = one.backend !== kernelFileBackend || hasWildcard(one.id);
      const waits = readsAs?.found === writeOnly || (isFound && isShortLived(path, root));
      return { path, wanted: isWritten && !waits ? held : undefined };
    });
  };
  const writes = uniqBy(assignments.flatMap(targetsOf).toReversed(), 'path')
    .toReversed()
    .flatMap(({ path, wanted }) => {
      const value = wanted === undefined ? undefined : plainValue(wanted, records[path]?.original);
      // An MTU's original is the one that the network manager sets, which runs after the unit.
      if (value === undefined || !plainPath.test(path) || isMtu(path)) return [];
      const obstacle = refusalOf(path, value, allowsProgramKeys) ?? harmAtBoot(sysctlAt(path) ?? '', value);
      return obstacle === undefined ? { path, value, key: sysctlAt(path) ?? '' } : [];
    });
  // A deferred value has not been tried on this node.
  const starvation = starvationOn(
    node,
    writes.map(({ path, value }) => ({ id: path, value })),
    true,
  );
  return {
    modules: assignments.flatMap(({ backend, id, reload }) => (backend === modulesBackend && reload ? id : [])),
    writes: inOrderOfWriting(
      sortBy(
        writes.filter(({ path }) => !starvation.has(path)),
        ({ path, key }) => (filesResetBy(path) === undefined ? rankAtBoot(key) : 0),
      ),
      (key) => records[pathOfSysctl(key)]?.original,
    ),
  };
}

/** A pass calls a setting by its key, or by its id if several sections have that key. */
function under<T>(byName: Readonly<Record<string, readonly T[]>>, { key, id, instance }: Assignment): readonly T[] {
  return (instance && byName[id]) ?? byName[key] ?? [];
}

/**
 * The settings that only the node can place, where the records cannot tell what they will come to. Those of one type
 * of section qualify each other and share its devices, so one change puts them all in doubt.
 */
function ofChangedTypes(next: readonly Assignment[], inForce: readonly Assignment[]): Assignment[] {
  const byType = (all: readonly Assignment[]): Record<string, Assignment[]> =>
    groupBy(
      all.filter(({ instance }) => instance !== undefined),
      ({ instance }) => instance?.type,
    );
  const present = byType(inForce);
  return Object.entries(byType(next)).flatMap(([type, some]) => (isSameData(some, present[type]) ? [] : some));
}

/** Whether the unit can name a file, and will find it. */
export function isThereAtBoot(path: string, root: HostContext['root']): boolean {
  return plainPath.test(path) && !isShortLived(path, root);
}

function isShortLived(path: string, root: HostContext['root']): boolean {
  const device = /^\/proc\/sys\/net\/\w+\/(?:conf|neigh)\/(?!(?:all|default|lo)\/)([^/]+)\//.exec(path)?.[1];
  return device === undefined ? shortLived.test(path) : root.stat(`/sys/class/net/${device}/device`) === undefined;
}

/** Nothing can be compared at boot, so a bound such as `>N` is held against this boot's original. */
function plainValue(wanted: string, original: string | undefined): string | undefined {
  if (parseSysctlValue(wanted).operator === '') return wanted;
  const correction = original === undefined ? undefined : correctionFor(wanted, original);
  return typeof correction === 'string' ? correction : undefined;
}
