import memoize from 'lodash/memoize.js';
import partition from 'lodash/partition.js';
import uniqBy from 'lodash/uniqBy.js';
import { allPools } from '../../api/names.js';
import type { ScopeObject } from '../../fleet/layer-objects.js';
import type { SourceObject } from '../../fleet/sources.js';
import { keyOf } from '../../kube/resource.js';
import { layersOf } from '../../rollout/ledger.js';
import { grouped } from '../../runtime/multi-map.js';
import { type CombinedScope, combineScopes, isHotfix, type ScopeKey, type ScopePlace } from '../../scopes/scope.js';
import { readSource } from '../../source/source.js';
import { firstOf } from '../../text/findings.js';
import { AgentProfiles } from '../../tuned/desired/choose.js';
import { describeContender, rulingsOn } from '../../tuned/desired/rulings.js';
import { addressOfSysctl, type Contender, isBeaten, settle } from '../../tuned/layers/precedence.js';
import { describeLayer, type LayeredKey, stackOf } from '../../tuned/layers/stack.js';
import { builtInPlugins } from '../../tuned/plugins/registry.js';
import { profilesOf } from '../../tuned/selection/pool.js';
import { type ClusterFacts, type Inquiry, type StatusFinding } from './findings.js';

/** A word on a setting, and how to tell of it. */
interface Word extends Contender {
  readonly told: string;
  readonly isDefault?: true;
}

export interface HotfixFinding extends StatusFinding {
  readonly hotfix: ScopePlace & Pick<LayeredKey, 'key' | 'value'> & { readonly namespace: string };
}

/** A hotfix on top of something declared beats every later change to that, so it is shown even while the two agree. */
export function hotfixes(inquiry: Inquiry): HotfixFinding[] {
  const sources = grouped(inquiry.sources, ({ namespace }) => namespace);
  const inNamespace = grouped(inquiry.clusters, ({ status }) => status.namespace);
  const byKey = grouped(inquiry.clusters, ({ key }) => key);
  const linesOf = memoize(profileLinesOf);
  return [...grouped(inquiry.scopes, ({ namespace }) => namespace)].flatMap(([namespace, stored]) => {
    const scopes = combineScopes(stored).map((scope) => ({ ...scope, ...keysByKind(scope) }));
    const declared = scopes.filter((scope) => scope.declared.length > 0);
    return scopes.flatMap((scope) => {
      const reached =
        scope.cluster === undefined ? inNamespace.get(namespace) : byKey.get(`${namespace}/${scope.cluster}`);
      if (scope.hotfix.length === 0 || reached === undefined) return [];
      const weaker = declared.filter((other) => overlap(scope, other) && rankOf(other) < rankOf(scope));
      const beneath = [
        ...fleetWordsOf(reached, scope.pool),
        ...(sources.get(namespace) ?? []).flatMap((source) => (overlap(scope, source.envelope) ? linesOf(source) : [])),
        ...weaker.flatMap((other) => other.declared.map((key) => wordOf(key, keyOf(key.holder)))),
      ];
      return scope.hotfix.flatMap((key) => findingFor(key, scope, beneath, inquiry));
    });
  });
}

function findingFor(
  key: ScopeKey<ScopeObject>,
  { pool, cluster }: ScopePlace,
  declared: readonly Word[],
  { tunebridge }: Inquiry,
): HotfixFinding | [] {
  const hotfix = wordOf(key, 'the hotfix');
  const rulings = declared.flatMap((one) => settle([one, hotfix]).filter(({ by }) => by !== undefined));
  if (rulings.length === 0) return [];
  const beaten = rulings.filter(isBeaten);
  const [effect, about] = beaten.length > 0 ? ['overrides', beaten] : ['may override the next change to', rulings];
  const others = about.map(({ contender, by = contender }) => (contender === hotfix ? by : contender).told);
  const place = [...(pool ? ['--nodepool', pool] : []), ...(cluster ? ['--cluster', cluster] : [])];
  return {
    subjects: [`configmap/${keyOf(key.holder)}`],
    severity: 'warning',
    reason: 'HotfixOnTop',
    message: `${hotfix.told} ${effect} ${firstOf(others)}; unset it once the value that you want is declared`,
    isFault: beaten.some(({ contender }) => !contender.isDefault),
    hotfix: { namespace: key.holder.namespace, pool, cluster, key: key.key, value: key.value },
    next: [tunebridge('sysctls', 'unset', '-n', key.holder.namespace, ...place, key.key)],
  };
}

function keysByKind({
  keys,
  pool,
}: CombinedScope<ScopeObject>): Record<'hotfix' | 'declared', ScopeKey<ScopeObject>[]> {
  const [hotfix, declared] = partition(keys, ({ holder }) => isHotfix(holder, pool));
  return { hotfix, declared };
}

function wordOf({ key, value, isDefault }: LayeredKey, party: string): Word {
  return { ...addressOfSysctl(key), value, isDefault, told: `${key}=${value} of ${party}` };
}

/** From the ledgers, which need no permission for FleetTunings. */
function fleetWordsOf(clusters: readonly ClusterFacts[], pool: string | undefined): Word[] {
  const layers = uniqBy(
    clusters.flatMap(({ holdings }) => layersOf(holdings)),
    (layer) => JSON.stringify(layer),
  );
  const keys = layers.flatMap((layer) => stackOf([layer], pool ?? layer.nodePools?.[0] ?? allPools, (key) => key));
  return keys.map((key) => wordOf(key, describeLayer(key.layer)));
}

/** Of every profile, since another source may recommend or include it. */
function profileLinesOf({ envelope }: SourceObject): Word[] {
  const { reading } = readSource(envelope);
  const hosted = reading.state === 'read' ? reading.tuneds : [];
  const tuneds = hosted.map((one) => ({ ...one, name: one.manifest.name, hostedName: one.name }));
  const profiles = new AgentProfiles(tuneds, [], { plugins: builtInPlugins, allowsProgramKeys: false });
  return tuneds
    .flatMap(profilesOf)
    .flatMap(({ name }) => rulingsOn(profiles.read(name), []))
    .map(({ contender }) => ({ ...contender, told: `${describeContender(contender)} in ${keyOf(envelope)}` }));
}

function overlap(a: ScopePlace, b: ScopePlace): boolean {
  return (a.pool ?? b.pool) === (b.pool ?? a.pool) && (a.cluster ?? b.cluster) === (b.cluster ?? a.cluster);
}

function rankOf({ pool, cluster }: ScopePlace): number {
  return (pool === undefined ? 0 : 2) + (cluster === undefined ? 0 : 1);
}
