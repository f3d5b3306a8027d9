import { itemsAt, lineAt, nodeAt, textAt, textLineAt } from '../text/yaml/paths.js';
import type { Node } from '../text/yaml/tree.js';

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
  /** Of each item of its `match`, each followed by those nested in it. */
  readonly conditions?: readonly number[];
  readonly machineConfigLabels?: number;
}

export function manifestLinesOf(root: Node): ManifestLines {
  const metadata = nodeAt(root, 'metadata');
  return {
    name: lineAt(root, 'metadata', 'name'),
    labels: nodeAt(metadata, 'labels')?.line,
    annotations: nodeAt(metadata, 'annotations')?.line,
    resourceVersion: textAt(metadata, 'resourceVersion') ? nodeAt(metadata, 'resourceVersion')?.line : undefined,
    managementState: nodeAt(root, 'spec', 'managementState')?.line,
    profiles: itemsAt(root, 'spec', 'profile').map((item) => ({
      item: item.line,
      data: nodeAt(item, 'data')?.line,
      text: textLineAt(item, 'data'),
    })),
    rules: itemsAt(root, 'spec', 'recommend').map((item) => ({
      item: item.line,
      profile: nodeAt(item, 'profile')?.line,
      priority: nodeAt(item, 'priority')?.line,
      match: nodeAt(item, 'match')?.line,
      conditions: conditionLinesOf(item),
      machineConfigLabels: nodeAt(item, 'machineConfigLabels')?.line,
    })),
  };
}

function conditionLinesOf(node: Node, lines: number[] = []): number[] {
  for (const item of itemsAt(node, 'match')) {
    lines.push(lineAt(item, 'label'));
    conditionLinesOf(item, lines);
  }
  return lines;
}
