/** Every label, annotation and key that tunebridge reads or writes. All of them are public. */

export const sourceLabel = 'hypershift.openshift.io/tuned-config';
export const sourcePoolAnnotation = 'hypershift.openshift.io/nodePool';
/** HyperShift deletes the ConfigMaps that carry this label when it deletes their pool. */
export const sourcePoolLabel = 'hypershift.openshift.io/nodePool';
export const tuningKey = 'tuning';
export const deprecatedTuningKey = 'tuned';
/** On a source, narrows it to one of its namespace's clusters. */
export const clusterLabel = 'tunebridge.dev/cluster';

/** On a source or a Tuned, the rules that are switched off for it. */
export const ignoreAnnotation = 'tunebridge.dev/ignore';

export const hostedPoolLabel = 'hypershift.openshift.io/nodePoolName';
/** On a Node, unless its cluster's registration names another label. */
export const defaultNodePoolLabel = 'hypershift.openshift.io/nodePool';
/** The pool of nodes that lack that label. */
export const defaultPool = 'default';
export const deferredAnnotation = 'tuned.openshift.io/deferred';
export const defaultTargetNamespace = 'openshift-cluster-node-tuning-operator';
/** The hosted cluster's own Tuned, which the bridge never writes or deletes. */
export const defaultTunedName = 'default';

/** Bookkeeping on a hosted Tuned. A note may be missing or stale, and says nothing about content. */
export const notes = {
  /** The name of the source that the object was last written from. */
  source: 'tunebridge.dev/source',
  /** The registration that last wrote it, as `namespace/name/uid`. */
  registration: 'tunebridge.dev/registration',
  /** The manifest's annotation keys as last written, separated by commas. */
  annotations: 'tunebridge.dev/written-annotations',
} as const;

export const kubeconfigLabel = 'tunebridge.dev/kubeconfig';
export const annotationPrefix = 'tunebridge.dev/';
/** The annotations, after the prefix, that a registering object may carry. */
export const registrationSettings = [
  'kubeconfig-key',
  'server',
  'target-namespace',
  'nodepool-label',
  'mode',
  'prune',
  'paused',
] as const;

export const statusLabel = 'tunebridge.dev/status';
export const statusKey = 'status.json';
