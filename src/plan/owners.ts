import { hostedPoolLabel } from '../api/names.js';
import type { PresentTuned } from './model.js';

/** Labels and annotations that deployment tools leave, by the start of their key. */
const marks: readonly (readonly [prefix: string, owner: string])[] = [
  ['argocd.argoproj.io/', 'Argo CD'],
  ['kustomize.toolkit.fluxcd.io/', 'Flux'],
  ['helm.toolkit.fluxcd.io/', 'Flux'],
  ['meta.helm.sh/', 'Helm'],
  ['helm.sh/', 'Helm'],
  ['app.kubernetes.io/managed-by', 'the tool in its managed-by label'],
  // The label by which Argo CD tracks objects, unless it is told to use an annotation.
  ['app.kubernetes.io/instance', 'Argo CD, or whoever set its instance label'],
];

/** Who else shows that they own a Tuned. One with the pool label is a bridge's, whatever else it carries. */
export function otherOwnerOf(tuned: PresentTuned): string | undefined {
  if (hostedPoolLabel in tuned.labels) return undefined;
  if (tuned.ownerReferences?.length) return 'the object in its ownerReferences';
  const keys = [...Object.keys(tuned.labels), ...Object.keys(tuned.annotations)];
  return marks.find(([prefix]) => keys.some((key) => key.startsWith(prefix)))?.[1];
}
