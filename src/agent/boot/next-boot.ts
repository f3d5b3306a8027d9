import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { modulesBackend } from '../../tuned/plugins/modules.js';
import { kernelFileBackend } from '../../tuned/plugins/plugin.js';
import { refusalOf } from '../../tuned/refusals.js';
import { harmAtBoot, rankAtBoot } from '../../tuned/sysctl/boot.js';
import { sysctlAt } from '../../tuned/sysctl/conf.js';
import { parseSysctlValue } from '../../tuned/sysctl/parse-value.js';
import { type HostContext, hasValue } from '../engine/backend.js';
import type { ValueRecords } from '../engine/records.js';
import { correctionFor } from '../engine/values.js';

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

/** The values that the agent had to write and the kernel kept, and deferred ones, whose time that boot is. */
export function nextBootOf(
  { inForce, assignments, records }: BootInputs,
  { root, allowsProgramKeys }: HostContext,
): NextBoot {
  const pathsByKey = groupBy(Object.keys(records), (path) => records[path]?.key);
  const spelling = ({ key, value }: Assignment): string => `${key}\n${value}`;
  const undeferred = new Set(inForce.map(spelling));

  const ofFiles = assignments.filter(hasValue).filter(({ backend }) => backend === kernelFileBackend);
  const writes = ofFiles.flatMap((one) => {
    const isProven = (path: string): boolean => records[path]?.isWritten === true && records[path].held === one.value;
    const paths = undeferred.has(spelling(one)) ? (pathsByKey[one.key] ?? []).filter(isProven) : [root.resolve(one.id)];
    return paths.flatMap((path) => {
      const value = plainValue(one.value, records[path]?.original);
      if (value === undefined || !plainPath.test(path)) return [];
      const obstacle = refusalOf(path, value, allowsProgramKeys) ?? harmAtBoot(sysctlAt(path) ?? '', value);
      return obstacle === undefined ? { path, value } : [];
    });
  });
  return {
    modules: assignments.flatMap(({ backend, id, reload }) => (backend === modulesBackend && reload ? id : [])),
    writes: sortBy(writes, ({ path }) => rankAtBoot(sysctlAt(path) ?? '')),
  };
}

/** Nothing can be compared at boot, so a bound such as `>N` is held against this boot's original. */
function plainValue(wanted: string, original: string | undefined): string | undefined {
  if (parseSysctlValue(wanted).operator === '') return wanted;
  const correction = original === undefined ? undefined : correctionFor(wanted, original);
  return typeof correction === 'string' ? correction : undefined;
}
