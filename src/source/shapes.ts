/** The fields that one mapping of a manifest may have. */
export interface Shape {
  /** How a message refers to such a mapping, after "in". */
  readonly place: string;
  readonly fields: readonly string[];
  /** Fields that Kubernetes knows and that are not carried over. A slip in one loses nothing. */
  readonly dropped?: readonly string[];
  /** The fields that hold a mapping, or a list of them. */
  readonly children?: Readonly<Record<string, ShapeName>>;
}

export type ShapeName =
  'list' | 'tuned' | 'metadata' | 'spec' | 'profile' | 'recommend' | 'match' | 'operand' | 'tunedConfig';

export const shapes: Readonly<Record<ShapeName, Shape>> = {
  list: {
    place: 'a List',
    fields: ['apiVersion', 'kind', 'items'],
    dropped: ['metadata'],
    children: { items: 'tuned' },
  },
  tuned: {
    place: 'the top level of a Tuned',
    fields: ['apiVersion', 'kind', 'metadata', 'spec'],
    dropped: ['status'],
    children: { metadata: 'metadata', spec: 'spec' },
  },
  metadata: {
    place: '"metadata"',
    fields: ['name', 'namespace', 'labels', 'annotations'],
    dropped: [
      'clusterName',
      'creationTimestamp',
      'deletionGracePeriodSeconds',
      'deletionTimestamp',
      'finalizers',
      'generateName',
      'generation',
      'managedFields',
      'ownerReferences',
      'resourceVersion',
      'selfLink',
      'uid',
    ],
  },
  spec: {
    place: '"spec"',
    fields: ['managementState', 'profile', 'recommend'],
    children: { profile: 'profile', recommend: 'recommend' },
  },
  profile: { place: 'an item of "profile"', fields: ['name', 'data'] },
  recommend: {
    place: 'an item of "recommend"',
    fields: ['profile', 'priority', 'match', 'machineConfigLabels', 'operand'],
    children: { match: 'match', operand: 'operand' },
  },
  match: { place: 'an item of "match"', fields: ['label', 'value', 'type', 'match'], children: { match: 'match' } },
  operand: {
    place: '"operand"',
    fields: ['debug', 'verbosity', 'tunedConfig'],
    children: { tunedConfig: 'tunedConfig' },
  },
  tunedConfig: { place: '"tunedConfig"', fields: ['reapply_sysctl'] },
};
