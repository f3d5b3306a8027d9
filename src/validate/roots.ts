import memoize from 'lodash/memoize.js';
import { Budget } from '../tuned/loader/budget.js';
import { isProfileName, load } from '../tuned/loader/load.js';
import type { Library, ProfileFile } from '../tuned/loader/model.js';
import type { Rule, TunedProfileFile } from '../tuned/selection/pool.js';
import { includeEntryOf } from './layers.js';
import type { Roots } from './model.js';
import { allIncludes } from './selection.js';
import type { Workload } from './workload.js';

/**
 * Where the checks of a pool start to load profiles. It only follows includes, which is cheap, and so leaves out what leads
 * to no source that `matters`, and knows how much work the rest is before any is done.
 */
export function rootsOf(
  pool: { readonly rules: readonly Rule[]; readonly profiles: readonly TunedProfileFile[]; readonly library: Library },
  matters: (source: string | undefined) => boolean,
  workload: Workload,
): Roots {
  const budgetOf = memoize((_source: string | undefined) => new Budget());
  const reached = new Set<string>();
  let isCutShort = false;
  const filesOf = memoize((names: string, source: string | undefined): ProfileFile[] => {
    const budget = budgetOf(source);
    isCutShort ||= budget.isSpent;
    if (budget.isSpent) return [];
    const loaded = load(names, pool.library, budget);
    const includes = allIncludes(loaded);
    for (const { name } of includes) reached.add(name);
    if (!matters(source)) workload.take(includes.length);
    isCutShort ||= budget.isSpent;
    return loaded.context.steps.flatMap(({ file }) => file ?? []);
  });
  const leadsToOwn = memoize((files: readonly ProfileFile[]) => files.some((file) => matters(file.originAt(1).source)));
  const count = memoize((files: readonly ProfileFile[]) => {
    for (const file of files) workload.takeLoadOf(file);
  });
  const isRoot = (names: string, source: string | undefined): boolean => {
    const files = filesOf(names, source);
    if (!matters(source) && !leadsToOwn(files)) return false;
    count(files);
    return true;
  };

  const rules = new Set(pool.rules.filter(({ profile, tuned }) => isRoot(profile, tuned.source)));
  // An include whose name only the node knows may lead to any profile.
  const isCertain = !isCutShort && ![...reached].some((name) => name.includes('${'));
  const unused = pool.profiles.filter(({ name }) => !reached.has(name) && isProfileName(name));
  // A profile that another includes is checked through that one, which may define its variables.
  const included = new Set(unused.flatMap((profile) => includeEntryOf(profile)?.value.split(/[\s,;]+/) ?? []));
  const templates = unused.filter(
    ({ name, tuned }) => !included.has(name) && !included.has(`-${name}`) && isRoot(name, tuned.source),
  );
  return { rules, templates, unused: isCertain ? unused : [] };
}
