import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import uniqBy from 'lodash/uniqBy.js';
import { viewOf } from '../../host/view.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { modulesBackend } from '../../tuned/plugins/modules.js';
import { kernelFileBackend } from '../../tuned/plugins/plugin.js';
import { refusalOf } from '../../tuned/refusals.js';
import { harmAtBoot, rankAtBoot } from '../../tuned/sysctl/boot.js';
import { pathOfSysctl, sysctlAt } from '../../tuned/sysctl/conf.js';
import { inOrderOfWriting } from '../../tuned/sysctl/order.js';
import { parseSysctlValue } from '../../tuned/sysctl/parse-value.js';
import { hasWildcard } from '../../tuned/wildcard.js';
import type { HostContext } from '../engine/backend.js';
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
  const spelling = ({ key, value }: Assignment): string => `${key}\n${value}`;
  const undeferred = new Set(inForce.map(spelling));

  const targetsOf = (one: Assignment): { path: string; wanted?: string }[] => {
    if (undeferred.has(spelling(one)))
      return (pathsByKey[one.key] ?? []).map((path) => {
        const { isWritten, held, readsAs } = records[path] ?? {};
        const isFound = one.backend !== kernelFileBackend || hasWildcard(one.id);
        const waits = readsAs?.found === writeOnly || (isFound && isShortLived(path, root));
        return { path, wanted: isWritten && !waits ? held : undefined };
      });
    return one.backend === kernelFileBackend ? [{ path: root.resolve(one.id), wanted: one.value }] : [];
  };
  const writes = uniqBy(assignments.flatMap(targetsOf).toReversed(), 'path')
    .toReversed()
    .flatMap(({ path, wanted }) => {
      const value = wanted === undefined ? undefined : plainValue(wanted, records[path]?.original);
      if (value === undefined || !plainPath.test(path)) return [];
      const obstacle = refusalOf(path, value, allowsProgramKeys) ?? harmAtBoot(sysctlAt(path) ?? '', value);
      return obstacle === undefined ? { path, value, key: sysctlAt(path) ?? '' } : [];
    });
  // A deferred value has not been tried on this node.
  const starvation = starvationOn(
    viewOf(root),
    writes.map(({ path, value }) => ({ id: path, value })),
    true,
  );
  return {
    modules: assignments.flatMap(({ backend, id, reload }) => (backend === modulesBackend && reload ? id : [])),
    writes: inOrderOfWriting(
      sortBy(
        writes.filter(({ path }) => !starvation.has(path)),
        ({ key }) => rankAtBoot(key),
      ),
      (key) => records[pathOfSysctl(key)]?.original,
    ),
  };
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
