import type { Node } from '../text/yaml/tree.js';
import { fieldOf } from './unknown-fields.js';

/** Where a manifest's parts were written, for findings that come after the reading. */
export interface ManifestLines {
  readonly name: number;
  readonly labels?: number;
  readonly annotations?: number;
  readonly resourceVersion?: number;
  readonly managementState?: number;
  /** In the order of `spec.profile`. */
  readonly profiles: readonly ProfileLines[];
  /** In the order of `spec.recommend`. */
  readonly rules: readonly RuleLines[];
}

interface ProfileLines {
  readonly item: number;
  readonly data?: number;
  /** The first line of the text. Only a literal block (`|`) has one, since only there do lines map one to one. */
  readonly text?: number;
}

export interface RuleLines {
  readonly item: number;
  readonly profile?: number;
  readonly priority?: number;
  readonly match?: number;
  readonly machineConfigLabels?: number;
}

export function linesOf(root: Node): ManifestLines {
  const metadata = fieldOf(root, 'metadata');
  const spec = fieldOf(root, 'spec');
  const resourceVersion = fieldOf(metadata, 'resourceVersion');
  return {
    name: (fieldOf(metadata, 'name') ?? root).line,
    labels: fieldOf(metadata, 'labels')?.line,
    annotations: fieldOf(metadata, 'annotations')?.line,
    resourceVersion: resourceVersion?.type === 'scalar' && resourceVersion.written ? resourceVersion.line : undefined,
    managementState: fieldOf(spec, 'managementState')?.line,
    profiles: itemsOf(fieldOf(spec, 'profile')).map((item) => {
      const data = fieldOf(item, 'data');
      return { item: item.line, data: data?.line, text: data?.type === 'scalar' ? data.textLine : undefined };
    }),
    rules: itemsOf(fieldOf(spec, 'recommend')).map((item) => ({
      item: item.line,
      profile: fieldOf(item, 'profile')?.line,
      priority: fieldOf(item, 'priority')?.line,
      match: fieldOf(item, 'match')?.line,
      machineConfigLabels: fieldOf(item, 'machineConfigLabels')?.line,
    })),
  };
}

function itemsOf(node: Node | undefined): readonly Node[] {
  return node?.type === 'list' ? node.items : [];
}
