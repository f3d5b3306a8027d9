import uniqBy from 'lodash/uniqBy.js';
import { allPools } from '../api/names.js';
import type { Finding } from '../api/problem.js';
import { checkAcceptance } from './acceptance.js';
import { checkAcrossPools } from './across-pools.js';
import { agentViewOf, checkForAgent } from './agent.js';
import { checkAmongLayers } from './among-layers.js';
import type { ClaimIndex, Nodes } from './claims.js';
import { Findings } from './findings.js';
import { type Input, indexBy, type ReadInput, type Surroundings } from './model.js';
import { checkOverrides } from './overrides.js';
import { checkGroup, type InputGroup } from './pool.js';
import { checkSchema } from './schema.js';

export interface ValidateOptions extends Surroundings {
  readonly targetNamespace: string;
  /** The names of rules to switch off. */
  readonly ignore?: readonly string[];
  /** The ids of the inputs to check. The others are only their context. By default, all. */
  readonly only?: readonly string[];
  /** What the scopes and FleetTunings set, if there are any. */
  readonly claims?: ClaimIndex;
}

/** The bridge lets these pass, and a strict API server does not. */
const strictReasons = ['UnknownField', 'DuplicateKey'];

/** Every finding, by the id of its input and in order of line. It is pure, and never throws. */
export function validate(inputs: readonly ReadInput[], options: ValidateOptions): Map<string, Finding[]> {
  const { claims } = options;
  const only = options.only && new Set(options.only);
  const wanted = inputs.filter(({ id, isGenerated }) => !isGenerated && (only?.has(id) ?? true));
  const findings = new Findings(wanted, options.ignore);
  for (const { id, findings: read, manifests } of wanted) {
    for (const found of read)
      findings.add(id, strictReasons.includes(found.reason) ? { ...found, severity: 'error' } : found);
    for (const manifest of manifests)
      for (const found of [...checkSchema(manifest, options.targetNamespace), ...checkAcceptance(manifest)])
        findings.add(id, found);
  }
  const isWanted = new Set<Input>(wanted);
  const groups = inputGroupsOf(inputs.filter(({ isGenerated }) => !isGenerated));
  const narrowed = new Set(groups.flatMap(nodesOf).flatMap((nodes) => (nodes.cluster ? keyOfNodes(nodes) : [])));
  const hasOwnSources = (nodes: Nodes): boolean => narrowed.has(keyOfNodes(nodes));
  // Many NodePools may list the same ConfigMaps.
  for (const alike of indexBy(groups, (group) => [JSON.stringify(group.inputs.map(({ id }) => id))]).values()) {
    const [group] = alike;
    const checked = group.checked.filter((input) => isWanted.has(input));
    if (checked.length === 0) continue;
    const pool = checkGroup(
      { ...group, checked },
      options,
      findings,
      alike.flatMap((one) => one.pool ?? []),
    );
    if (options.target !== 'agent' && claims === undefined) continue;
    const view = agentViewOf(pool, group.inputs);
    if (options.target === 'agent') checkForAgent(pool, view, findings);
    if (claims) checkOverrides({ pool, view, claims, places: alike.flatMap(nodesOf), hasOwnSources }, findings);
  }
  if (claims && only === undefined) checkAmongLayers(claims, findings);
  for (const { input, finding } of checkAcrossPools(inputs)) findings.add(input.id, finding);
  return findings.byInput();
}

/** An input whose pool is not known meets the layers that every pool has. */
function nodesOf({ pool = allPools, checked }: InputGroup): Nodes[] {
  const all = checked.map(({ namespace, homes, cluster }) => ({
    namespace: homes?.get(pool) ?? namespace,
    pool,
    cluster,
  }));
  return uniqBy(all, keyOfNodes);
}

function keyOfNodes({ namespace, pool, cluster }: Nodes): string {
  return JSON.stringify([namespace, pool, cluster]);
}

/** A narrowed source is checked with its pool's common sources, and those are checked without it. */
export function inputGroupsOf(inputs: readonly Input[]): InputGroup[] {
  const memberships = inputs.flatMap((input) =>
    [...new Set(input.pools)].map((pool) => ({ input, pool, key: `${input.namespace}/${pool}` })),
  );
  const index = indexBy(memberships, ({ key, input }) => [
    input.cluster === undefined ? key : `${key}/${input.cluster}`,
  ]);
  const pooled = Array.from(index.values(), (own): InputGroup => {
    const [{ input: first, pool, key }] = own;
    const common = (first.cluster !== undefined && index.get(key)) || [];
    return { pool, checked: own.map(({ input }) => input), inputs: [...common, ...own].map(({ input }) => input) };
  });
  const alone = inputs
    .filter(({ pools }) => pools.length === 0)
    .map((input): InputGroup => ({ pool: undefined, inputs: [input], checked: [input] }));
  return [...pooled, ...alone];
}
