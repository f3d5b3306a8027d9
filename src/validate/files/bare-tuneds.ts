import { defaultTunedName, fleetTuningLabel, hostedPoolLabel, renderedTunedName } from '../../api/names.js';
import { isError } from '../../api/problem.js';
import { isLabelValue } from '../../api/syntax.js';
import { tunedKind } from '../../api/tuned.js';
import { hashIn, poolHash } from '../../source/hosted-name.js';
import { type Manifest, readManifest } from '../../source/manifest.js';
import { summarise } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import { nodeAt, textAt } from '../../text/yaml/paths.js';
import type { Node } from '../../text/yaml/tree.js';
import { layersTunedOf } from '../../tuned/layers/tuned.js';
import { indexBy } from '../model.js';
import { type FiledObject, inputAt, type UnfiledInput } from './model.js';

/** The Node Tuning Operator makes these itself. */
const builtinNames = [defaultTunedName, renderedTunedName];

/** True also for one whose kind is wrong or missing, so that it is faulted and not passed over. */
export function isMeantAsTuned(object: Node): boolean {
  const kind = textAt(object, 'kind');
  const apiVersion = textAt(object, 'apiVersion') ?? '';
  if (kind === tunedKind) return true;
  if (apiVersion.startsWith('tuned.openshift.io')) return kind !== 'Profile' && kind !== `${tunedKind}List`;
  if (kind !== undefined && nearest(kind, [tunedKind]) === undefined) return false;
  return ['profile', 'recommend'].some((field) => nodeAt(object, 'spec', field)?.type === 'list');
}

/** The name that a source must give a Tuned for it to have this name in the pool. */
export function withoutHash(manifest: Manifest, pool: string): Manifest {
  const { name } = manifest;
  return hashIn(name) === poolHash(pool) ? { ...manifest, name: name.slice(0, name.lastIndexOf('-')) } : manifest;
}

/** One input for each pool that the Tuneds' labels name, one for those without, and one for each built-in or generated Tuned. */
export function bareTunedInputs(tuneds: readonly FiledObject[], file: string): UnfiledInput[] {
  const placed = tuneds.map((tuned) => {
    const label = textAt(tuned.object, 'metadata', 'labels', hostedPoolLabel) ?? '';
    const name = textAt(tuned.object, 'metadata', 'name') ?? '';
    const isBuiltin = builtinNames.includes(name);
    const pool = isLabelValue(label) && !isBuiltin ? label : undefined;
    const isWhole = textAt(tuned.object, 'metadata', 'labels', fleetTuningLabel) !== undefined;
    const isGenerated = (pool !== undefined && (isWhole || name === layersTunedOf(pool))) || undefined;
    return { ...tuned, pool, isBuiltin, isGenerated, key: isBuiltin || isGenerated ? `/${name}` : (pool ?? '') };
  });
  return Array.from(indexBy(placed, ({ key }) => [key]).values(), (members) => {
    const [{ object: first, pool, isBuiltin, isGenerated }] = members;
    const findings = members.flatMap((member) => member.findings);
    const manifests = members.flatMap(({ object }) => readManifest(object, findings) ?? []);
    return {
      ...inputAt(isBuiltin ? 'builtin' : 'tuneds', file, first.line, summarise(findings)),
      isGenerated,
      pools: pool === undefined ? [] : [pool],
      manifests: findings.some(isError) ? [] : manifests.map((one) => (pool ? withoutHash(one, pool) : one)),
    };
  });
}
