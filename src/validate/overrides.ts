import uniqBy from 'lodash/uniqBy.js';
import { allPools } from '../api/names.js';
import { readTuning } from '../source/tuning.js';
import { readArguments } from '../tuned/cmdline/boot-settings.js';
import type { Translation } from '../tuned/desired/translate.js';
import type { Assignment } from '../tuned/desired/tuning.js';
import { idleUnderNto } from '../tuned/layers/nto.js';
import type { LayeredKey } from '../tuned/layers/stack.js';
import { layersManifest, layersPriority, layersProfileOf, layersTunedOf } from '../tuned/layers/tuned.js';
import type { Origin, Resolution } from '../tuned/loader/model.js';
import { unquote } from '../tuned/loader/text.js';
import type { PoolTuned, Rule } from '../tuned/selection/pool.js';
import { alternativesOf } from '../tuned/selection/select.js';
import { poolSizeKbOf, settingNameOf } from '../tuned/sysctl/aliases.js';
import { assumedOf } from '../tuned/sysctl/cancelling.js';
import { pathOfSysctl } from '../tuned/sysctl/conf.js';
import type { AgentView } from './agent.js';
import { type ClaimIndex, type LayerClaim, type Nodes, settingOf } from './claims.js';
import type { Findings } from './findings.js';
import { type CheckedPool, finding, indexBy } from './model.js';
import { overlapOf, type Reach } from './reach.js';
import {
  defeatsBy,
  describeAssumed,
  describeClaim,
  describeDefeat,
  maxRivalsShown,
  type ProfilePart,
  relatedTo,
  tryRivals,
} from './rivals.js';
import { allIncludes } from './selection.js';
import type { Workload } from './workload.js';

/**
 * @reference tools validate: overrides and conflicts
 * | What loses | To | Finding |
 * |---|---|---|
 * | Your profile's line, under any rule that can win | A FleetTuning's `sysctls`, or a scope | `KeyOverridden` |
 * | A FleetTuning's `sysctls` | A scope | The same |
 * | With `--openshift`: those `sysctls`, or a scope | A profile that sets the key, or does not include the layers | The same, on the profile or its rule |
 * | With `--openshift`: a line that is included before the layers | A default, or a floor that it meets | The same |
 * | A FleetTuning | Another in a common pool | `KeySetTwice`: an error if one selects all that the other does, or `--cluster-labels` matches both. Otherwise a note |
 * | A default, or a stock profile's line | Anything | None |
 * | A scope | A stronger scope | None |
 *
 * Up to 10 are shown for a key. With `--target agent`, `--openshift` does not change how layers rank.
 */

export interface PoolUnderLayers {
  readonly pool: CheckedPool;
  readonly view: AgentView;
  readonly places: readonly Nodes[];
  /** The clusters among them, if the pool is as only a FleetTuning's have it. */
  readonly reach?: Reach;
  readonly claims: ClaimIndex;
  readonly workload: Workload;
  /** Whether a cluster has sources of its own for the pool, and so is checked apart. */
  readonly hasOwnSources: (nodes: Nodes) => boolean;
}

/** One of those places. */
interface Site extends Pick<PoolUnderLayers, 'claims' | 'workload'> {
  readonly nodes: Nodes;
  readonly counts: (claim: LayerClaim) => boolean;
  /** To change what TuneD or the platform ships is ordinary tuning. */
  readonly isAdmins: (origin: Origin) => boolean;
  readonly findings: Findings;
}

/** Where a pool's profiles and its layers set one thing differently, under each rule that can win. */
export function checkOverrides(
  { pool, view, places, reach, claims, workload, hasOwnSources }: PoolUnderLayers,
  findings: Findings,
): void {
  const { defaultTuned, isNto, rivalries } = pool;
  const isAdmins = ({ tuned, source }: Origin): boolean => tuned !== undefined && source !== defaultTuned?.source;
  const sites = places.map((nodes): Site => {
    const counts = ({ owner }: LayerClaim): boolean =>
      claims.reaches(owner, nodes) &&
      (!reach || !owner.reach || overlapOf(reach, owner.reach) !== undefined) &&
      !owner.ignored?.has('KeyOverridden') &&
      (owner.cluster === nodes.cluster || !hasOwnSources({ ...nodes, cluster: owner.cluster }));
    return { claims, workload, nodes, counts, isAdmins, findings };
  });
  const winners = rivalries.flatMap(({ rule, beatenBy }) => {
    const isPassedOver = isNto ? rule.priority > layersPriority || rule.tuned === defaultTuned : needsPods(rule);
    return beatenBy || isPassedOver ? [] : rule;
  });

  // Many rules may lead to the same lines.
  const seen = new Set<string>();
  const isNew = ({ sources }: ProfilePart): boolean => {
    const key = JSON.stringify(Array.from(sources, ([{ id, value }, { setting }]) => [id, value, setting.origin]));
    return !seen.has(key) && Boolean(seen.add(key));
  };
  for (const rule of uniqBy(winners, 'profile')) {
    const read = view.read(rule);
    if (read === undefined) continue;
    const parts = new Map(
      [...partsOf(read.translation, read.resolution)].filter(([setting]) => claims.contests(setting)),
    );
    if (isNto) for (const site of sites) checkUnderNto(rule, read.resolution, parts, site);
    else
      for (const [setting, part] of parts) for (const site of isNew(part) ? sites : []) checkPart(setting, part, site);
  }
}

/** The agent passes over such a rule. */
function needsPods({ match }: Rule): boolean {
  return alternativesOf(match).every((conditions) => conditions.some(({ type }) => type === 'pod'));
}

/** A profile's sysctls, under any name, by setting. A value that only some nodes will have counts as it is written. */
function partsOf({ sources, unresolved }: Translation, resolution: Resolution): Map<string, ProfilePart> {
  const lines = Array.from(sources, ([assignment, source]) => {
    const { value } = source.setting;
    const isWritten = unresolved.has(assignment.key) && !value.includes('${');
    const own = isWritten ? { ...assignment, value: unquote(value) } : assignment;
    return [asSysctl(own, resolution), source] as const;
  });
  const bySetting = indexBy(lines, ([{ id }]) => {
    const name = settingNameOf(id);
    return name === id ? [] : [settingOf(name)];
  });
  return new Map(
    Array.from(bySetting, ([setting, own]) => [
      setting,
      { assignments: own.map(([one]) => one), sources: new Map(own) },
    ]),
  );
}

/** With no node to ask, the profile's kernel arguments tell which pool of huge pages the sysctls are about. */
function asSysctl(assignment: Assignment, { cmdline }: Resolution): Assignment {
  if (poolSizeKbOf(assignment.id) === undefined) return assignment;
  const name = settingNameOf(assignment.id, readArguments(cmdline?.value).hugePageKb);
  return name === assignment.id ? assignment : { ...assignment, id: pathOfSysctl(name) };
}

/** Each layer is tried by itself among the scopes, since the FleetTunings that may select a cluster need not all do so. */
function checkPart(setting: string, part: ProfilePart, site: Site): void {
  const { claims, workload, nodes, counts, isAdmins, findings } = site;
  if (![...part.sources.values()].some((source) => isAdmins(source.setting.origin))) return;
  const report = (claim: LayerClaim): boolean => {
    let isReported = false;
    for (const defeat of defeatsBy(claim, claims.stackWith(claim, nodes), part)) {
      if (defeat.contender.from !== 'profile' || !isAdmins(defeat.contender.setting.origin)) continue;
      const { source, line } = defeat.contender.setting.origin;
      const { cause, fix } = describeDefeat(defeat);
      const message = `${cause}${assumedOf([defeat.contender.key])}${describeAssumed(claim, nodes)}; ${fix}`;
      findings.add(source, relatedTo(claim, finding('KeyOverridden', line, message)));
      isReported = true;
    }
    return isReported;
  };
  const differs = (claim: LayerClaim): boolean => defeatsBy(claim, [claim], part).length > 0;
  tryRivals(claims.onTop(nodes, setting), { counts, differs, report }, workload);
}

/** There it is the layer that loses, but the profile that has the fix. */
function checkUnderNto(rule: Rule, resolution: Resolution, parts: ReadonlyMap<string, ProfilePart>, site: Site): void {
  const { claims, workload, nodes, counts, isAdmins, findings } = site;
  if (nodes.pool === allPools) return;
  // A default can only do harm where it is included, and after the profile that it should yield to.
  const hasLayers = allIncludes(resolution).some(({ name }) => name === layersProfileOf(nodes.pool));
  const defaults = hasLayers
    ? [...parts.keys()].flatMap((setting) => [...claims.near(nodes, 'defaults', setting)])
    : [];
  const reaching = new Set<LayerClaim>();
  // A profile can lose even keys that it does not set: by dropping them, or by not including the layers.
  for (const group of [...claims.onTop(nodes), ...defaults])
    tryRivals([group], { counts, report: (claim) => Boolean(reaching.add(claim)) }, workload);
  if (reaching.size === 0) return;

  const idOf = ({ key, isDefault }: LayeredKey): string => `${isDefault} ${key}`;
  const byKey = indexBy(reaching, (claim) => [idOf(claim)]);
  const keys = Array.from(byKey.values(), ([claim]) => claim);
  for (const idle of idleUnderNto(tunedsFor(resolution, nodes.pool, keys), nodes.pool, rule.profile)) {
    if (idle.yields) continue;
    const origins = Array.from(parts.get(settingOf(idle.key))?.sources.values() ?? [], ({ setting }) => setting.origin);
    const { source, line } = origins.findLast(isAdmins) ?? { source: rule.tuned.source, line: rule.lines?.profile };
    for (const claim of byKey.get(idOf(idle))?.slice(0, maxRivalsShown) ?? []) {
      const message = `under the Node Tuning Operator, ${describeClaim(claim)}${describeAssumed(claim, nodes)} does not have its effect: ${idle.why}`;
      findings.add(source, relatedTo(claim, finding('KeyOverridden', line, message)));
    }
  }
}

/** The generated Tuned, and of the pool's others only the texts that one rule loads, so that each rule costs its own size. */
function tunedsFor({ files }: Resolution, pool: string, keys: readonly LayerClaim[]): PoolTuned[] {
  const reading = readTuning(layersManifest(pool, keys));
  const generated = reading.state === 'read' ? reading.manifests : [];
  const profile = files.flatMap((file) => ('text' in file ? { name: file.name, data: String(file.text) } : []));
  return [
    ...generated.map(({ name, spec }) => ({ name, spec, hostedName: layersTunedOf(pool) })),
    { name: '', hostedName: '', spec: { profile } },
  ];
}
