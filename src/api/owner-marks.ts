/** The labels and annotations that deployment tools leave on what they apply. */

export const lastAppliedAnnotation = 'kubectl.kubernetes.io/last-applied-configuration';

interface Tool {
  readonly name: string;
  /** How each of its keys starts. */
  readonly prefixes: readonly string[];
  /** Matches each `key=value` by which it knows an object for its own. Its other keys only steer it. */
  readonly claim: RegExp;
}

const tools: readonly Tool[] = [
  {
    name: 'Argo CD',
    prefixes: ['argocd.argoproj.io/', 'applications.argoproj.io/'],
    claim: /\/(?:tracking-id|installation-id|instance|app-name)=/,
  },
  {
    name: 'Flux',
    prefixes: ['kustomize.toolkit.fluxcd.io/', 'helm.toolkit.fluxcd.io/'],
    claim: /\/(?:name|namespace|checksum)=/,
  },
  { name: 'Helm', prefixes: ['meta.helm.sh/', 'helm.sh/'], claim: /\/release-name(?:space)?=/ },
  { name: 'kapp', prefixes: ['kapp.k14s.io/'], claim: /\/(?:app|association|identity|original)=/ },
  { name: "Rancher's Fleet", prefixes: ['objectset.rio.cattle.io/'], claim: /\/(?:hash|id)=/ },
  {
    name: 'Config Sync or kpt',
    prefixes: ['configmanagement.gke.io/', 'configsync.gke.io/', 'config.k8s.io/owning-inventory'],
    claim: /\/(?:managed=enabled|resource-id=|owning-inventory=)/,
  },
  {
    name: 'Open Cluster Management',
    prefixes: ['apps.open-cluster-management.io/'],
    claim: /\/hosting-(?:subscription|deployable)=/,
  },
  { name: "kubectl's ApplySet", prefixes: ['applyset.kubernetes.io/', 'applyset.k8s.io/'], claim: /\/part-of=/ },
  { name: 'the tool in its managed-by label', prefixes: ['app.kubernetes.io/managed-by'], claim: /=Helm$/i },
  // The label by which Argo CD tracks objects, unless it is told to use an annotation.
  { name: 'Argo CD, or whoever set its instance label', prefixes: ['app.kubernetes.io/instance'], claim: /instance=/ },
];

/** The tool that has left any of these keys. */
export function toolBehind(keys: readonly string[]): Tool | undefined {
  return tools.find(({ prefixes }) => keys.some((key) => prefixes.some((prefix) => key.startsWith(prefix))));
}

/** The tool that would take an object with this label or annotation for its own. */
export function claimantOf(key: string, value: string): string | undefined {
  if (key === lastAppliedAnnotation) return 'kubectl apply --prune';
  const tool = toolBehind([key]);
  return tool?.claim.test(`${key}=${value.slice(0, 63)}`) ? tool.name : undefined;
}
