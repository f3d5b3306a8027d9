/** The whole Tuneds of FleetTunings, as documents of a generated source. */
import memoize from 'lodash/memoize.js';
import sumBy from 'lodash/sumBy.js';
import { Scalar, stringify } from 'yaml';
import { digestOf, meaningOf, shortDigest } from '../../api/content.js';
import type { FleetTuned } from '../../api/fleet-tuned.js';
import { fleetTuningLabel, trialAnnotation } from '../../api/names.js';
import { type Finding, isError } from '../../api/problem.js';
import { isObjectName } from '../../api/syntax.js';
import { type StringMap, type TunedSpec, tunedApiVersion, tunedKind } from '../../api/tuned.js';
import { readTuning } from '../../source/tuning.js';
import { schemaViolationsOf } from '../../source/violations.js';
import { quote } from '../../text/findings.js';
import { Interner, perObject } from '../../text/interner.js';
import { fleetLayer, fleetTuningOf, type LayeredTuned, layersTunedName } from './stack.js';

/**
 * @reference rollouts Whole Tuneds
 * A FleetTuning can have 20 Tuneds, of 64 KiB together, and its name then up to 63 characters. Each goes to every pool
 * that is tuned, and competes there by its `recommend` rules. Which nodes a new rule selects is not known beforehand,
 * so a first wave may prove nothing. A rollback deletes it whatever the prune policy.
 *
 * Of two Tuneds with one name, that of the FleetTuning whose name sorts first wins, and both are `Conflicted`. A
 * FleetTuning's beats a source's, which gets the warning `DuplicateTuned`. NTO takes the one from the ConfigMap whose
 * name sorts first, and `tunebridge-layers-…` comes before `tuned-…`.
 *
 * The agent of 0.1.0 does not get the Tuned in a pool that no layer names, and is behind with `AgentTooOld`.
 *
 * NTO does not report a kernel's arguments, and the agent knows of a removed one only under `--write-kernel-arguments`.
 * In those cases a node awaits a reboot from when it asks for other arguments until its boot ID changes.
 */

/** Of one FleetTuning. Its status holds several revisions, and a ledger two of every FleetTuning's. */
export const tunedLimits = { maxTuneds: 20, maxBytes: 64 * 1024 } as const;
/** Leaves room for the pool's hash. */
const maxNameLength = 244;

const placeholderPrefix = 'tunebridge-removed-';

const separator = /^---\n/m;
/** A profile's text is always indented further. */
const mark = `\n    ${fleetTuningLabel}: `;

export function specOfTuned({ profile, recommend }: TunedSpec): TunedSpec {
  return { profile, recommend };
}

/** A whole fleet holds the same few Tuneds, in ledgers, sources and hosted clusters. These keep one of each, and work on it once. */
const sharedTuneds = new Interner<FleetTuned>();
const documentsOf = perObject((tuned: FleetTuned) =>
  memoize(
    (layer: string, ofTrial?: string) => documentOf(layer, tuned, ofTrial),
    (layer, ofTrial) => `${layer} ${ofTrial}`,
  ),
);
const faultOf = perObject(findFault);
const bytesOf = perObject((tuned: FleetTuned) => Buffer.byteLength(JSON.stringify(tuned)));
export const digestOfTuned = perObject((tuned: FleetTuned) => digestOf(specOfTuned(tuned)));

export function sharedTuned(tuned: FleetTuned): FleetTuned {
  return sharedTuneds.get(JSON.stringify(tuned), () => tuned);
}

/** The layer that a generated Tuned came from. The Node Tuning Operator copies it only when it creates the Tuned. */
export function layerOfTuned({ labels }: { readonly labels: StringMap }): string | undefined {
  const name = labels[fleetTuningLabel];
  return name === undefined ? undefined : fleetLayer(name);
}

/** The empty Tuned that carries the mark of one that a trial removes. The name itself may pass to an admin's Tuned. */
export function placeholderFor(name: string): FleetTuned {
  return sharedTuned({ name: placeholderPrefix + shortDigest(name, 10) });
}

/** Tuneds that mean the same give the same text. It starts with a separator. */
export function tunedDocument({ layer, tuned, mark: ofTrial }: LayeredTuned): string {
  return documentsOf(tuned)(layer, ofTrial);
}

function documentOf(layer: string, tuned: FleetTuned, ofTrial?: string): string {
  const annotations = ofTrial && { [trialAnnotation]: ofTrial };
  const profile = tuned.profile?.map(({ name, data }) => ({ name, data }));
  const manifest = {
    apiVersion: tunedApiVersion,
    kind: tunedKind,
    metadata: { name: tuned.name, labels: { [fleetTuningLabel]: fleetTuningOf(layer) }, annotations },
    spec: {
      profile: profile?.length ? profile : undefined,
      recommend: tuned.recommend?.length ? meaningOf(tuned.recommend) : undefined,
    },
  };
  // Kubernetes has its own idea of which bare words are numbers or booleans.
  const options = { defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'PLAIN', version: '1.1', lineWidth: 0 } as const;
  return `---\n${stringify(manifest, asBlock, { ...options, aliasDuplicateObjects: false, doubleQuotedAsJSON: true }).replace(unprintable, escaped)}`;
}

/** A generated source's documents: those of whole Tuneds, and the rest, which has the keys. */
export function splitGenerated(text: string): { readonly documents: string[]; readonly rest: string } {
  if (!text.includes(mark)) return { documents: [], rest: text };
  const all = text.split(separator);
  return {
    documents: all.filter((one) => one.includes(mark)),
    rest: all.filter((one) => !one.includes(mark)).join('---\n'),
  };
}

/** One that a hand has broken gives none. */
export function readTunedDocument(document: string): LayeredTuned[] {
  const reading = readTuning(document);
  return (reading.state === 'read' ? reading.manifests : []).flatMap((manifest) => {
    const layer = layerOfTuned(manifest);
    return layer === undefined
      ? []
      : { layer, tuned: sharedTuned({ name: manifest.name, ...specOfTuned(manifest.spec) }) };
  });
}

/** `index` is absent for the list as a whole. */
export type TunedFinding = Finding & { readonly index?: number };

/** Why a FleetTuning's Tuneds cannot stand in a source. What their profiles say is for `validate` and the nodes to judge. */
export function checkTuneds(tuneds: readonly FleetTuned[] = []): TunedFinding[] {
  const { maxTuneds, maxBytes } = tunedLimits;
  const bytes = sumBy(tuneds, bytesOf);
  const excess =
    (tuneds.length > maxTuneds && `there are more than ${maxTuneds} Tuneds`) ||
    (bytes > maxBytes && `they take ${Math.ceil(bytes / 1024)} KiB, and the limit is ${maxBytes / 1024} KiB`);
  if (excess)
    return [{ severity: 'error', reason: 'LimitExceeded', message: `${excess}; move some to another FleetTuning` }];
  return tuneds.flatMap((tuned, index): TunedFinding | [] => {
    const isRepeat = tuneds.slice(0, index).some(({ name }) => name === tuned.name);
    const fault = isRepeat ? 'is there twice; rename or remove one' : faultOf(tuned);
    const message = `the Tuned ${quote(tuned.name)} ${fault}`;
    return fault === undefined ? [] : { severity: 'error', reason: 'InvalidTuned', message, index };
  });
}

function findFault(tuned: FleetTuned): string | undefined {
  if (tuned.name === layersTunedName || tuned.name.startsWith(placeholderPrefix))
    return 'has the name of a generated one; rename it';
  if (!isObjectName(tuned.name) || tuned.name.length > maxNameLength)
    return `cannot have that name; use up to ${maxNameLength} lower-case letters, digits, "-" and "."`;
  const reading = readTuning(documentOf(fleetLayer('any'), tuned));
  if (reading.state !== 'read') return `cannot be read: ${reading.findings.find(isError)?.message}`;
  const [violation] = reading.manifests.flatMap(schemaViolationsOf);
  if (violation !== undefined) return `would be refused by the hosted clusters: ${violation.message}`;
  return digestOf(reading.manifests[0]?.spec) === digestOfTuned(tuned)
    ? undefined
    : 'has text that YAML cannot carry; remove its unusual characters';
}

/** What Kubernetes' YAML refuses, or takes for a line break, and the library leaves as it is between quotes. */
const unprintable = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** A profile's text stays legible, line for line, unless a block would change it. */
function asBlock(key: unknown, value: unknown): unknown {
  if (key !== 'data' || typeof value !== 'string') return value;
  const isPlain =
    /^\S/.test(value) && !/\n[ \t]/.test(value.slice(value.trimEnd().length)) && value.search(unprintable) === -1;
  return isPlain ? Object.assign(new Scalar(value), { type: Scalar.BLOCK_LITERAL }) : value;
}
