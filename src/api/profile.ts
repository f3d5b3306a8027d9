import { z } from 'zod';
import { parseStored } from './stored.js';

/** The Node Tuning Operator's reasons for a Profile's two conditions. Our agent never gives `overridden`, and adds `dryRun`. */
export const reasons = {
  fine: 'AsExpected',
  /** `Applied=False`: it awaits a reboot. */
  deferred: 'Deferred',
  /** `Applied=False`: the profile could not be loaded, or a fault of the node's keeps part of it from being tried. */
  failed: 'Failed',
  /** `Applied=False`: the node differs, and the agent may not write. */
  dryRun: 'DryRun',
  /** `Degraded=True` */
  error: 'TunedError',
  /** `Degraded=True`: it awaits a reboot, and nothing else is wrong. */
  deferredUpdate: 'TunedDeferredUpdate',
  /** `Degraded=True`: a file on the host overrode a key. */
  overridden: 'TunedSysctlOverride',
  /** `Degraded=False` */
  warning: 'TunedWarning',
} as const;

/** The version of the report annotation. Fields may be added within a version. */
export const reportVersion = 1;

export const reportSchema = z.object({
  version: z.literal(reportVersion),
  /** The stamp of each Tuned that the status is about. */
  tuneds: z.record(z.string(), z.string()),
  /** The agent writes nothing to the host, so `Applied=False` means only that the node differs. */
  dryRun: z.literal(true).optional(),
  /** The layers' keys that are not in effect, through no fault: optional and absent, deferred, or under a dry run. */
  idle: z.array(z.string()).readonly().optional(),
  /** On a node that has errors: the layers' keys among them. Every other that is not idle holds. Absent if that is not known. */
  failing: z.array(z.string()).readonly().optional(),
  /** The node is Degraded only by keys that layers set. */
  onlyLayersFail: z.literal(true).optional(),
});
export type NodeReport = Readonly<z.infer<typeof reportSchema>>;

export function parseReport(text: string | undefined): NodeReport | undefined {
  const report = parseStored(reportSchema, reportVersion, text);
  return typeof report === 'string' ? undefined : report;
}
