import type { Finding } from '../api/problem.js';
import { checkAcceptance } from './acceptance.js';
import { checkAcrossPools } from './across-pools.js';
import { Findings } from './findings.js';
import type { Input, Surroundings } from './model.js';
import { checkGroup, type Group } from './pool.js';
import { checkSchema } from './schema.js';

export interface ReadInput extends Input {
  /** What its reader found. If that could not read it, it has no manifests. */
  readonly findings: readonly Finding[];
}

export interface ValidateOptions extends Surroundings {
  readonly targetNamespace: string;
  /** The names of rules to switch off. */
  readonly ignore?: readonly string[];
  /** The ids of the inputs to judge. The others are only their context. By default, all. */
  readonly only?: readonly string[];
}

/** The bridge lets these pass, and a strict API server does not. */
const strictReasons = ['UnknownField', 'DuplicateKey'];

/** Every finding, by the id of its input and in order of line. It is pure, and never throws. */
export function validate(inputs: readonly ReadInput[], options: ValidateOptions): Map<string, Finding[]> {
  const wanted = inputs.filter(({ id }) => options.only?.includes(id) ?? true);
  const findings = new Findings(wanted, options.ignore);
  for (const { id, findings: read, manifests } of wanted) {
    for (const found of read)
      findings.add(id, strictReasons.includes(found.reason) ? { ...found, severity: 'error' } : found);
    for (const found of manifests.flatMap((manifest) => checkSchema(manifest, options.targetNamespace)))
      findings.add(id, found);
    for (const found of manifests.flatMap(checkAcceptance)) findings.add(id, found);
  }
  const isWanted = new Set<Input>(wanted);
  for (const group of groupsOf(inputs)) {
    const judged = group.judged.filter((input) => isWanted.has(input));
    if (judged.length > 0) checkGroup({ ...group, judged }, options, findings);
  }
  for (const { input, finding } of checkAcrossPools(inputs)) findings.add(input.id, finding);
  return findings.byInput();
}

/** A narrowed source is judged with its pool's common sources, and those are judged without it. */
export function groupsOf(inputs: readonly Input[]): Group[] {
  const members = new Map<string, { pool: string; commonKey: string; judged: Input[] }>();
  for (const input of inputs) {
    for (const pool of new Set(input.pools)) {
      const commonKey = `${input.namespace}/${pool}`;
      const key = input.cluster === undefined ? commonKey : `${commonKey}/${input.cluster}`;
      const entry = members.get(key) ?? { pool, commonKey, judged: [] };
      entry.judged.push(input);
      members.set(key, entry);
    }
  }
  const pooled = [...members].map(([key, { pool, commonKey, judged }]): Group => {
    const common = key === commonKey ? [] : (members.get(commonKey)?.judged ?? []);
    return { pool, judged, inputs: [...common, ...judged] };
  });
  const alone = inputs
    .filter(({ pools }) => pools.length === 0)
    .map((input): Group => ({ pool: undefined, inputs: [input], judged: [input] }));
  return [...pooled, ...alone];
}
