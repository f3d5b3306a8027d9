import { z } from 'zod';
import { conditionSchema } from '../api/conditions.js';
import {
  bootIdAnnotation,
  cmdlineAnnotation,
  cmdlineDepsAnnotation,
  contentHashAnnotation,
  defaultPool,
  managedByLabel,
  reportAnnotation,
} from '../api/names.js';
import { parseReport } from '../api/profile.js';
import type { StringMap } from '../api/tuned.js';
import { baseOf, textsSchema } from './content.js';

/** What is kept of a Node. A heartbeat changes none of it. */
export interface NodeRecord {
  readonly name: string;
  readonly labels: StringMap;
  readonly isReady: boolean;
  /** It is cordoned or being removed, so it may go down at any time. */
  readonly isLeaving?: true;
  readonly bootId?: string;
  /** The kernel arguments that its agent has computed. `deps` and `contentHash` say from what. */
  readonly cmdline?: string;
  readonly deps?: string;
  readonly contentHash?: string;
}

export interface ProfileCondition {
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
}

/** What is kept of a Profile. */
export interface ProfileRecord {
  readonly name: string;
  /** The profile that the content selects, and the one in force. */
  readonly selected: string;
  readonly inForce: string;
  readonly applied?: ProfileCondition;
  readonly degraded?: ProfileCondition;
  /** What shows which content it is about. */
  readonly evidence:
    | {
        readonly by: 'agent';
        readonly contentHash?: string;
        readonly bootId?: string;
        readonly dryRun: boolean;
        /** `baseOf` the Tuneds that it is about. */
        readonly base?: string;
        readonly idle?: readonly string[];
        readonly failing?: readonly string[];
      }
    | { readonly by: 'operator'; readonly texts: readonly string[]; readonly deps?: string };
}

const maxMessageLength = 300;

let lastReport: { text?: string; report?: ReturnType<typeof parseReport> & { readonly base: string } } = {};

/** The nodes of a pool report the same text, one after another, so their records can share what is made of it. */
function reportIn(text: string | undefined): (typeof lastReport)['report'] {
  if (text === lastReport.text) return lastReport.report;
  const report = parseReport(text);
  lastReport = { text, report: report && { ...report, base: baseOf(report.tuneds) } };
  return lastReport.report;
}

/** Autoscalers and clouds set these in place of a cordon, on a node that they are about to remove. */
const removalTaints = new Set([
  'ToBeDeletedByClusterAutoscaler',
  'karpenter.sh/disrupted',
  'karpenter.sh/disruption',
  'cloud.google.com/impending-node-termination',
  'node.cloudprovider.kubernetes.io/shutdown',
  'node.kubernetes.io/unschedulable',
]);

const stringMap = z.record(z.string(), z.string()).default({});
const metadata = z.object({
  // The names reach status and terminals, and the server that sends them is not trusted.
  name: z.string().regex(/^[a-z0-9][-a-z0-9.]{0,252}$/),
  labels: stringMap,
  annotations: stringMap,
});

export const nodeSchema = z
  .object({
    metadata: metadata.extend({ deletionTimestamp: z.string().nullish() }),
    spec: z
      .object({ unschedulable: z.boolean().optional(), taints: z.array(z.object({ key: z.string() })).optional() })
      .optional(),
    status: z
      .object({
        conditions: z.array(z.object({ type: z.string(), status: z.string() })).optional(),
        nodeInfo: z.object({ bootID: z.string().optional() }).optional(),
      })
      .optional(),
  })
  .transform(
    ({ metadata: { name, labels, annotations, deletionTimestamp }, spec, status }): NodeRecord => ({
      name,
      labels,
      // Kubernetes marks a Node whose kubelet says nothing as `Unknown`, so a missing condition does not last.
      isReady: !status?.conditions?.some((one) => one.type === 'Ready' && one.status !== 'True'),
      isLeaving:
        Boolean(deletionTimestamp) ||
        spec?.unschedulable ||
        spec?.taints?.some(({ key }) => removalTaints.has(key)) ||
        undefined,
      bootId: status?.nodeInfo?.bootID || undefined,
      cmdline: annotations[cmdlineAnnotation],
      deps: withoutVersion(annotations[cmdlineDepsAnnotation]),
      contentHash: annotations[contentHashAnnotation],
    }),
  );

export const profileSchema = z
  .object({
    metadata,
    spec: z
      .object({ config: z.object({ tunedProfile: z.string().optional() }).optional(), profile: textsSchema })
      .optional(),
    status: z
      .object({ tunedProfile: z.string().optional(), conditions: z.array(conditionSchema).optional() })
      .optional(),
  })
  .transform(({ metadata: { name, labels, annotations }, spec, status }): ProfileRecord => {
    const deps = withoutVersion(annotations[cmdlineDepsAnnotation]);
    const report = reportIn(annotations[reportAnnotation]);
    const signal = (type: string): ProfileCondition | undefined => {
      const found = status?.conditions?.find((condition) => condition.type === type);
      return (
        found && { status: found.status, reason: found.reason, message: keptMessage(found.message ?? '') || undefined }
      );
    };
    return {
      name,
      selected: spec?.config?.tunedProfile ?? '',
      inForce: status?.tunedProfile ?? '',
      applied: signal('Applied'),
      degraded: signal('Degraded'),
      evidence:
        labels[managedByLabel] === 'tunebridge' && deps === undefined
          ? {
              by: 'agent',
              contentHash: annotations[contentHashAnnotation],
              bootId: annotations[bootIdAnnotation] || undefined,
              dryRun: report?.dryRun === true,
              base: report?.base,
              idle: report?.idle,
              failing: report?.failing,
            }
          : { by: 'operator', texts: spec?.profile ?? [], deps },
    };
  });

export function poolOf({ labels }: Pick<NodeRecord, 'labels'>, poolLabel: string): string {
  return (Object.hasOwn(labels, poolLabel) && labels[poolLabel]) || defaultPool;
}

/** The Node Tuning Operator puts its release first. Every other entry is `name:generation`. */
function withoutVersion(deps: string | undefined): string | undefined {
  return deps?.replace(/^[^:,]*(?:,|$)/, '');
}

function keptMessage(text: string): string {
  const line = text.slice(0, maxMessageLength).replace(/[\p{Cc}\p{Cf}\p{Cs}\s]+/gu, ' ');
  // A slice would keep the whole text alive, where a copy does not.
  return Buffer.from(line.trim() + (text.length > maxMessageLength ? '…' : '')).toString();
}
