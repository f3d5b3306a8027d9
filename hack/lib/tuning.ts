import type { Manifest } from './objects.js';

export interface TunedOptions {
  readonly name?: string;
  /** The value of `net.core.somaxconn`. */
  readonly value?: number | string;
  readonly priority?: number;
}

/** A small Tuned as an admin writes it. */
export function tunedText({ name = 'net', value = 4096, priority = 20 }: TunedOptions = {}): string {
  return `apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata:
  name: ${name}
spec:
  profile:
  - name: ${name}
    data: |
      [sysctl]
      net.core.somaxconn=${value}
  recommend:
  - priority: ${priority}
    profile: ${name}
`;
}

/** The value that `tunedText` put into a Tuned. */
export function valueIn(tuned: Manifest | undefined): string | undefined {
  return /somaxconn=(.*)/.exec(tuned?.spec?.profile?.[0]?.data ?? '')?.[1];
}

export interface SourceOptions {
  readonly namespace: string;
  readonly pool?: string;
  /** By default `tuned-<pool>`. */
  readonly name?: string;
  readonly text?: string;
  readonly labels?: Readonly<Record<string, string>>;
}

export function sourceConfigMap({ namespace, pool = 'workers', name, text, labels }: SourceOptions): Manifest {
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: {
      namespace,
      name: name ?? `tuned-${pool}`,
      labels: { 'hypershift.openshift.io/tuned-config': 'true', ...labels },
      annotations: { 'hypershift.openshift.io/nodePool': `clusters/${pool}` },
    },
    data: { tuning: text ?? tunedText() },
  };
}

export interface RegistrationOptions {
  readonly namespace: string;
  readonly name: string;
  readonly kubeconfig: string;
  readonly labels?: Readonly<Record<string, string>>;
  /** Annotations, without their prefix `tunebridge.dev/`. */
  readonly settings?: Readonly<Record<string, string>>;
}

/** The Secret that registers a hosted cluster. */
export function kubeconfigSecret({
  namespace,
  name,
  kubeconfig,
  labels,
  settings = {},
}: RegistrationOptions): Manifest {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: {
      namespace,
      name,
      labels: { 'tunebridge.dev/kubeconfig': 'true', ...labels },
      annotations: Object.fromEntries(Object.entries(settings).map(([key, value]) => [`tunebridge.dev/${key}`, value])),
    },
    data: { kubeconfig: Buffer.from(kubeconfig).toString('base64') },
  };
}
