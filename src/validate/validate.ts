import type { Finding } from '../api/problem.js';
import { checkAcceptance } from './acceptance.js';
import { checkAcrossPools } from './across-pools.js';
import { Findings } from './findings.js';
import { type Input, indexBy, type ReadInput, type Surroundings } from './model.js';
import { checkGroup, type InputGroup } from './pool.js';
import { checkSchema } from './schema.js';

export interface ValidateOptions extends Surroundings {
  readonly targetNamespace: string;
  /** The names of rules to switch off. */
  readonly ignore?: readonly string[];
  /** The ids of the inputs to check. The others are only their context. By default, all. */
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
    for (const manifest of manifests)
      for (const found of [...checkSchema(manifest, options.targetNamespace), ...checkAcceptance(manifest)])
        findings.add(id, found);
  }
  const isWanted = new Set<Input>(wanted);
  for (const group of inputGroupsOf(inputs)) {
    const checked = group.checked.filter((input) => isWanted.has(input));
    if (checked.length > 0) checkGroup({ ...group, checked }, options, findings);
  }
  for (const { input, finding } of checkAcrossPools(inputs)) findings.add(input.id, finding);
  return findings.byInput();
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
