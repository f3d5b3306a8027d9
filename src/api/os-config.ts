/** Gardener's OperatingSystemConfig, and the names that travel with it. The schemas keep fields that they do not know. */
import { z } from 'zod';
import { inlineEncodings } from './inline-content.js';

const osConfigApiVersion = 'extensions.gardener.cloud/v1alpha1';
const osConfigKind = 'OperatingSystemConfig';

export const osConfigNamespace = 'kube-system';
export const osConfigKey = 'osc.yaml';
/** On the Secret, the SHA-256 of that key, in hex. */
export const secretChecksumAnnotation = 'checksum/data-script';
/** On a Node, the checksum of the config that was last applied in full. */
export const appliedChecksumAnnotation = 'checksum/cloud-config-data';
/** On a Node, how long a changed config waits. */
export const delayAnnotation = 'node-agent.gardener.cloud/reconciliation-delay';
export const kubernetesVersionLabel = 'worker.gardener.cloud/kubernetes-version';
export const hostNameLabel = 'kubernetes.io/hostname';

export const inlineSchema = z.looseObject({ encoding: z.enum(inlineEncodings).default(''), data: z.string() });
export const imageRefSchema = z.looseObject({ image: z.string(), filePathInImage: z.string().min(1) });

export const contentSchema = z.looseObject({
  inline: inlineSchema.nullish(),
  imageRef: imageRefSchema.nullish(),
  secretRef: z.looseObject({}).nullish(),
  transmitUnencoded: z.boolean().nullish(),
});

export const fileSchema = z.looseObject({
  path: z.string(),
  permissions: z.int().min(0).max(0o7777).nullish(),
  /** The only host that gets the file. */
  hostName: z.string().nullish(),
  content: contentSchema,
});

export const dropInSchema = z.looseObject({ name: z.string(), content: z.string() });

export const unitSchema = z.looseObject({
  name: z.string(),
  enable: z.boolean().nullish(),
  command: z.enum(['start', 'restart', 'stop']).nullish(),
  content: z.string().nullish(),
  dropIns: z.array(dropInSchema).nullish(),
  filePaths: z.array(z.string()).nullish(),
});

export const osConfigSpecSchema = z.looseObject({
  type: z.string().nullish(),
  class: z.string().nullish(),
  purpose: z.string().nullish(),
  files: z.array(fileSchema).nullish(),
  units: z.array(unitSchema).nullish(),
});

export const osConfigStatusSchema = z.looseObject({
  extensionFiles: z.array(fileSchema).nullish(),
  extensionUnits: z.array(unitSchema).nullish(),
});

export const osConfigSchema = z.looseObject({
  apiVersion: z.literal(osConfigApiVersion),
  kind: z.literal(osConfigKind),
  metadata: z.unknown().optional(),
  spec: osConfigSpecSchema,
  status: osConfigStatusSchema.nullish(),
});

export type OsConfig = z.infer<typeof osConfigSchema>;
export type OsFile = z.infer<typeof fileSchema>;
export type OsUnit = z.infer<typeof unitSchema>;
