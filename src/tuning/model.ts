import { z } from 'zod';

/** Something that the agent tells the admin. An error makes the node Degraded. */
const remarkSchema = z.object({
  severity: z.enum(['error', 'warning']),
  /** It names the key, section or include, and the fix. */
  message: z.string(),
  /** The key that it is about, as written. */
  key: z.string().optional(),
  /** The layer that set that key. */
  layer: z.string().optional(),
});

const assignmentSchema = z.object({
  /** As written, for messages. */
  key: z.string(),
  /** On the host: below `/proc/sys/`, or below `/sys/`, where it may hold globs. It has not been checked against the host. */
  path: z.string(),
  /**
   * Expanded and unquoted, with its `>` or `<` if it has one. It is absent if the value is refused or cannot be known.
   * The key is then neither written nor restored, and a remark says why.
   */
  value: z.string().optional(),
  /** Absent for a profile's own. */
  layer: z.string().optional(),
  /** It is no fault if the kernel lacks it. */
  isOptional: z.literal(true).optional(),
});

const moduleSchema = z.object({
  name: z.string(),
  /** It is absent if the options are refused or cannot be known. Those that the node has then stay. */
  options: z.string().optional(),
  reload: z.boolean(),
});

/** All that a node should hold. It is plain data, because the agent stores it as its last good tuning. */
export const tuningSchema = z.object({
  /** What the winning rule recommends. It is empty if no rule matches. */
  profile: z.string(),
  /** In the order of writing. Where two lead to one file, the later wins. */
  assignments: z.array(assignmentSchema).readonly(),
  modules: z.array(moduleSchema).readonly(),
  /** It is empty without `[bootloader]`, and absent if it cannot be known. */
  cmdline: z.string().optional(),
  /** What was skipped or refused on the way here. */
  remarks: z.array(remarkSchema).readonly(),
});

/** What lies on top of a profile's tuning. */
export const layersSchema = tuningSchema.pick({ assignments: true, remarks: true });

export type Layers = Readonly<z.infer<typeof layersSchema>>;
export type Remark = Readonly<z.infer<typeof remarkSchema>>;
export type Assignment = Readonly<z.infer<typeof assignmentSchema>>;
export type Module = Readonly<z.infer<typeof moduleSchema>>;
export type Tuning = Readonly<z.infer<typeof tuningSchema>>;

export type Deferral = 'always' | 'update' | 'never';

/** What a node's Tuneds come to. A profile that does not resolve is not an empty one. */
export type Choice = {
  /** From the Tuned whose rule won. */
  readonly deferral: Deferral;
} & (
  | { readonly state: 'resolved'; readonly tuning: Tuning }
  | { readonly state: 'unresolved'; readonly profile: string; readonly remarks: readonly Remark[] }
);
