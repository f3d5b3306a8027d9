/** Keys that lose to another party's, as `settle` rules: a profile's to a layer, and a FleetTuning's to a scope or to another. */
import memoize from 'lodash/memoize.js';
import uniqBy from 'lodash/uniqBy.js';
import { allPools } from '../api/names.js';
import type { Finding } from '../api/problem.js';
import { readTuning } from '../source/tuning.js';
import { excerpt, quote } from '../text/findings.js';
import { describeContender, rulingsOn, type Traced } from '../tuned/desired/rulings.js';
import type { Translation } from '../tuned/desired/translate.js';
import { idleUnderNto } from '../tuned/layers/nto.js';
import { isBeaten, type Ruling } from '../tuned/layers/precedence.js';
import { fleetTuningOf } from '../tuned/layers/stack.js';
import { layersManifest, layersPriority, layersTunedOf } from '../tuned/layers/tuned.js';
import type { Resolution } from '../tuned/loader/model.js';
import { unquote } from '../tuned/loader/text.js';
import type { Rule } from '../tuned/selection/pool.js';
import { alternativesOf } from '../tuned/selection/select.js';
import { sysctlAt } from '../tuned/sysctl/conf.js';
import type { AgentView } from './agent.js';
import {
  inOrder,
  kindOf,
  type LayerClaim,
  type LayerClaims,
  type Nodes,
  type PlacedLayer,
  settingOf,
} from './claims.js';
import type { Findings } from './findings.js';
import { type CheckedPool, finding, indexBy } from './model.js';
import { assumptionsOf, type Overlap, overlapOf } from './reach.js';
import { type RuleName, ruleNamesIn } from './rules.js';

/** For one key, so that time grows with the number of layers and not with its square. */
const maxTried = 200;
const maxShown = 10;

type ProfilePart = Pick<Translation, 'assignments' | 'sources'>;
type Loss = Ruling<Traced<LayerClaim>> & { readonly by: Traced<LayerClaim> };

const noProfile: ProfilePart = { assignments: [], sources: new Map() };

export class Overrides {
  readonly #claims: LayerClaims;
  readonly #locate: (layer: PlacedLayer, line: number | undefined) => string | undefined;
  readonly #ignoredBy = memoize(({ ignore }: PlacedLayer) => new Set(ruleNamesIn(ignore)));

  /** `locate` gives the file and line of a layer's key, where there are files. */
  constructor(claims: LayerClaims, locate: (layer: PlacedLayer, line: number | undefined) => string | undefined) {
    this.#claims = claims;
    this.#locate = locate;
  }

  /** Each finding is on the key that loses. */
  checkLayers(findings: Findings): void {
    const overlapsOf = memoize((one: PlacedLayer) => memoize((other: PlacedLayer) => this.#overlap(one, other)));
    for (const claim of this.#claims.all) {
      const { owner, line, key } = claim;
      const kind = kindOf(claim);
      const rule = kind === 'scope' ? 'KeyOverridden' : 'KeySetTwice';
      const groups = this.#claims.near(owner, kind === 'defaults' ? kind : 'sysctls', settingOf(key));
      // Whichever of two FleetTunings is the stronger, this key is only asked about as the weaker.
      const differs = (rival: LayerClaim): boolean =>
        lossesIn(noProfile, kind === 'scope' ? [rival, claim] : [claim, rival]).length > 0;
      const isCutShort = tryEach(groups, differs, (rival) => {
        if (kind === 'scope') return this.#checkScope(claim, rival, findings);
        const overlap = inOrder([claim, rival])[1] === rival && rival.owner !== owner && overlapsOf(owner)(rival.owner);
        const [loss] = overlap && !this.#ignoredBy(rival.owner).has(rule) ? lossesIn(noProfile, [claim, rival]) : [];
        if (overlap && loss) findings.add(owner.id, conflict(this.#describe(loss), overlap, line));
        return Boolean(overlap && loss && overlap.isCertain);
      });
      if (isCutShort) findings.add(owner.id, cutShort(rule, key, line));
    }
  }

  /** For each rule that can win on these nodes. `hasOwnSources` says which clusters are checked apart. */
  checkProfiles(
    pool: CheckedPool,
    view: AgentView,
    places: readonly Nodes[],
    hasOwnSources: (nodes: Nodes) => boolean,
    findings: Findings,
  ): void {
    const { defaultTuned, target, rivalries } = pool;
    // OpenShift's `default` is there for the Node Tuning Operator.
    const isNto = defaultTuned !== undefined && target !== 'agent';
    const winners = rivalries.flatMap(({ rule, beatenBy }) => {
      const isPassedOver = isNto ? rule.priority > layersPriority || rule.tuned === defaultTuned : needsPods(rule);
      return beatenBy || isPassedOver ? [] : rule;
    });
    const seen = new Set<string>();
    for (const rule of uniqBy(winners, 'profile')) {
      const read = view.read(rule);
      if (read === undefined) continue;
      const parts = [...partsOf(read.translation)].filter(([setting]) => this.#claims.contests(setting));
      // Many rules may lead to the same lines.
      const fresh = parts.filter(([, { sources }]) => {
        const key = JSON.stringify(Array.from(sources, ([{ id, value }, { setting }]) => [id, value, setting.origin]));
        return !seen.has(key) && seen.add(key);
      });
      for (const nodes of places) {
        const reaches = ({ owner }: LayerClaim): boolean =>
          this.#claims.reaches(owner, nodes) &&
          !this.#ignoredBy(owner).has('KeyOverridden') &&
          (owner.cluster === nodes.cluster || !hasOwnSources({ ...nodes, cluster: owner.cluster }));
        if (isNto) this.#checkUnderNto(rule, read.resolution, new Map(parts), nodes, reaches, findings);
        else for (const [setting, part] of fresh) this.#checkPart(setting, part, pool, nodes, reaches, findings);
      }
    }
  }

  #checkPart(
    setting: string,
    part: ProfilePart,
    { defaultTuned }: CheckedPool,
    nodes: Nodes,
    reaches: (claim: LayerClaim) => boolean,
    findings: Findings,
  ): void {
    // To change what TuneD or the platform ships is ordinary tuning.
    const own = [...part.sources.values()]
      .map((source) => source.setting.origin)
      .filter(({ tuned, source }) => tuned !== undefined && source !== defaultTuned?.source);
    const [first] = own;
    if (first === undefined) return;
    const differs = (claim: LayerClaim): boolean => lossesIn(part, [claim]).length > 0;
    const isCutShort = tryEach(this.#onTop(nodes, setting), differs, (claim) => {
      const losses = reaches(claim) ? lossesIn(part, this.#claims.stackWith(claim, nodes), claim) : [];
      const fix =
        fleetTuningOf(claim.layer) === undefined
          ? "remove one of the two, or make that key a baseline in a FleetTuning's spec.defaults"
          : 'to let the profile win, move that key to spec.defaults, or else remove this one';
      const shown = losses.flatMap((loss) => {
        const origin = loss.contender.from === 'profile' ? loss.contender.setting.origin : undefined;
        return origin !== undefined && own.includes(origin) ? { loss, origin } : [];
      });
      for (const { loss, origin } of shown) {
        const message = `${this.#describe(loss)}${assumedOf(claim, nodes)}; ${fix}`;
        findings.add(origin.source, finding('KeyOverridden', origin.line, message));
      }
      return shown.length > 0;
    });
    if (isCutShort) findings.add(first.source, cutShort('KeyOverridden', setting, first.line));
  }

  /** There it is the layer that loses, but the profile that has the fix. */
  #checkUnderNto(
    rule: Rule,
    { files }: Resolution,
    parts: ReadonlyMap<string, ProfilePart>,
    nodes: Nodes,
    reaches: (claim: LayerClaim) => boolean,
    findings: Findings,
  ): void {
    const reaching: LayerClaim[] = [];
    for (const setting of [...parts.keys(), undefined])
      tryEach(
        this.#onTop(nodes, setting),
        () => true,
        (claim) => reaches(claim) && reaching.push(claim) > 0 && setting !== undefined,
      );
    if (reaching.length === 0 || nodes.pool === allPools) return;
    const byKey = indexBy(new Set(reaching), ({ key }) => [key]);
    const reading = readTuning(
      layersManifest(
        nodes.pool,
        Array.from(byKey.values(), ([claim]) => claim),
      ),
    );
    const tuneds = [
      ...(reading.state === 'read' ? reading.manifests : []).map(({ name, spec }) => ({
        name,
        spec,
        hostedName: layersTunedOf(nodes.pool),
      })),
      ...files.flatMap((file) =>
        'text' in file && typeof file.text === 'string'
          ? { name: file.name, hostedName: '', spec: { profile: [{ name: file.name, data: file.text }] } }
          : [],
      ),
    ];
    for (const { key, why } of idleUnderNto(tuneds, nodes.pool, rule.profile)) {
      const origin = [...(parts.get(settingOf(key))?.sources.values() ?? [])].at(-1)?.setting.origin;
      const { source, line } = origin?.tuned ? origin : { source: rule.tuned.source, line: rule.lines?.profile };
      for (const claim of byKey.get(key)?.slice(0, maxShown) ?? []) {
        const side = rulingsOn(noProfile, [claim]).map(({ contender }) => this.#placed(contender));
        const message = `under the Node Tuning Operator, ${side.join('')} is not in effect${assumedOf(claim, nodes)}: ${why}`;
        findings.add(source, finding('KeyOverridden', line, message));
      }
    }
  }

  #checkScope(scope: LayerClaim, tuning: LayerClaim, findings: Findings): boolean {
    const { namespace = '', cluster, nodePools } = scope.owner;
    if (this.#ignoredBy(scope.owner).has('KeyOverridden')) return false;
    for (const pool of nodePools ?? tuning.owner.nodePools ?? [allPools]) {
      const nodes = { namespace, pool, cluster };
      const stack = this.#claims.reaches(tuning.owner, nodes) ? this.#claims.stackWith(tuning, nodes) : [];
      const loss = lossesIn(noProfile, stack, scope).find(({ contender }) => isOf(contender, tuning));
      if (loss === undefined) continue;
      const fix = 'remove that key from the scope, or move this one to spec.defaults if scopes may replace it';
      const message = `${this.#describe(loss)}${assumedOf(tuning, nodes)}; ${fix}`;
      findings.add(tuning.owner.id, finding('KeyOverridden', tuning.line, message));
      return true;
    }
    return false;
  }

  *#onTop(nodes: Nodes, setting: string | undefined): Generator<readonly [LayerClaim, ...LayerClaim[]]> {
    yield* this.#claims.near(nodes, 'sysctls', setting);
    yield* this.#claims.near(nodes, 'scope', setting);
  }

  #overlap(one: PlacedLayer, other: PlacedLayer): Overlap | undefined {
    const sharesPool = one.nodePools?.some((pool) => this.#claims.covers(other, pool)) ?? true;
    return sharesPool && one.reach && other.reach ? overlapOf(one.reach, other.reach) : undefined;
  }

  #describe({ contender, by }: Loss): string {
    const verb = contender.id === by.id ? 'overridden' : 'cancelled';
    return `${describeContender(contender)} is ${verb} by ${this.#placed(by)}`;
  }

  #placed(one: Traced<LayerClaim>): string {
    const place = one.from === 'layer' ? this.#locate(one.layered.owner, one.layered.line) : undefined;
    return `${describeContender(one)}${place === undefined ? '' : ` at ${excerpt(place, 1000)}`}`;
  }
}

/**
 * Gives `report` each claim of the groups that `differs` picks, until enough have been reported. The claims of a group
 * say the same, so the first stands for all. Returns whether it gave up before any was.
 */
function tryEach(
  groups: Iterable<readonly [LayerClaim, ...LayerClaim[]]>,
  differs: (claim: LayerClaim) => boolean,
  report: (claim: LayerClaim) => boolean,
): boolean {
  let [tried, shown] = [0, 0];
  for (const group of groups) {
    for (const claim of differs(group[0]) ? group : [undefined]) {
      if (++tried > maxTried) return shown === 0;
      if (claim !== undefined && report(claim) && ++shown === maxShown) return false;
    }
  }
  return false;
}

/** Who does not get its value, or with `winner` only because of that claim. */
function lossesIn(part: ProfilePart, weakestFirst: readonly LayerClaim[], winner?: LayerClaim): Loss[] {
  return rulingsOn(part, weakestFirst).filter(
    (ruling): ruling is Loss => isBeaten(ruling) && ruling.by?.from === 'layer' && (!winner || isOf(ruling.by, winner)),
  );
}

function isOf(one: Traced<LayerClaim>, claim: LayerClaim): boolean {
  return one.from === 'layer' && one.layered === claim;
}

/** A profile's sysctls, by setting. A value that only some nodes will have counts as it is written. */
function partsOf({ sources, unresolved }: Translation): Map<string, ProfilePart> {
  const entries = Array.from(sources, ([assignment, source]) => {
    const { value } = source.setting;
    const isWritten = unresolved.has(assignment.key) && !value.includes('${');
    return [isWritten ? { ...assignment, value: unquote(value) } : assignment, source] as const;
  });
  const bySetting = indexBy(entries, ([{ id }]) => {
    const key = sysctlAt(id);
    return key === undefined ? [] : [settingOf(key)];
  });
  return new Map(
    Array.from(bySetting, ([setting, own]) => [
      setting,
      { assignments: own.map(([one]) => one), sources: new Map(own) },
    ]),
  );
}

/** The agent passes over such a rule. */
function needsPods({ match }: Rule): boolean {
  return alternativesOf(match).every((conditions) => conditions.some(({ type }) => type === 'pod'));
}

function assumedOf({ owner }: LayerClaim, { namespace }: Nodes): string {
  const reach = owner.reachIn?.(namespace);
  const assumed = reach ? assumptionsOf(reach) : [];
  return assumed.length === 0 ? '' : ` (${assumed.join('; ')})`;
}

function conflict(loss: string, { isCertain, example }: Overlap, line?: number): Finding {
  const fix = 'make the two agree, remove one, or keep them apart with selectors or nodePools';
  if (isCertain) return finding('KeySetTwice', line, `${loss}, only because its name sorts first; ${fix}`);
  return finding('KeySetTwice', line, `${example} would get both FleetTunings, and there ${loss}; ${fix}`, 'note');
}

function cutShort(rule: RuleName, key: string, line: number | undefined): Finding {
  const message = `more than ${maxTried} layers may set ${quote(key)} on the same nodes, and the rest are not compared; check one cluster at a time, with --cluster-labels`;
  return finding(rule, line, message, 'warning');
}
