import type { Severity } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { typoFix } from '../text/nearest.js';

export interface RuleInfo {
  /** The worst that it can be. */
  readonly severity: Severity;
  readonly summary: string;
  /** The controller cannot read such a source, so the rule cannot be switched off. */
  readonly unreadable?: true;
}

const unreadable = (summary: string): RuleInfo => ({ severity: 'error', summary, unreadable: true });
const error = (summary: string): RuleInfo => ({ severity: 'error', summary });
const warning = (summary: string): RuleInfo => ({ severity: 'warning', summary });
const note = (summary: string): RuleInfo => ({ severity: 'note', summary });

/**
 * Every rule by its name, which is public and stable, and is also the reason in status and Events. The reference shows
 * its summary, then its comment, then its example from test/fixtures/rule-examples.yaml.
 */
export const rules = {
  /**
   * ## The source cannot be read
   * The controller leaves such a source's Tuneds [as they were](sources.md). These rules cannot be switched off.
   */

  /** Save the file as UTF-8, or as UTF-16 with a byte order mark, and without control characters. */
  InvalidEncoding: unreadable('The bytes are not text that YAML allows'),
  InvalidSyntax: unreadable('The text is not YAML or JSON'),
  /** See the limits of [a source](sources.md) and [a file](tools.md#validate-files-and-their-limits), and [the limit of work](tools.md#validate-the-limit-of-work). */
  LimitExceeded: unreadable('The text is past a limit'),
  /** The same goes for a ConfigMap that a NodePool lists. */
  MissingKey: unreadable('A source has no data key "tuning"'),
  /** Add the annotation `hypershift.openshift.io/nodePool`. */
  MissingPool: unreadable('A source names no pool'),
  /** Write `pool` or `namespace/pool`. */
  InvalidPool: unreadable("A source's pool is not a valid name"),
  /** An empty file that was asked for by name gives this too. */
  WrongKind: unreadable('A document is not a Tuned'),
  WrongType: unreadable('A field has the wrong type'),
  MissingName: unreadable('A Tuned has no name'),
  /** Dropping it would change the tuning. */
  MisspeltField: unreadable('A field is a near miss of a known one'),
  MisplacedField: unreadable('A field is indented wrongly'),
  /**
   * This includes two ConfigMaps that hold the same [scope](layers.md) and disagree. Its keys and values get the rules
   * for [sysctls](#sysctls).
   */
  InvalidScope: unreadable("A scope's ConfigMap cannot be read"),
  /**
   * One cause is a key that is in both `sysctls` and `defaults`. The keys and values of both get the rules for
   * [sysctls](#sysctls).
   */
  InvalidFleetTuning: unreadable("A FleetTuning's spec cannot be carried out"),
  /**
   * For each source, up to 20 findings are shown from reading it, and up to 100 of each severity from checking it.
   * This finding has the severity of those that it hides.
   */
  MoreProblems: unreadable('There are more findings than are shown'),

  /** ## The manifest */

  /** A strict API server refuses such a Tuned. The controller drops the field, with a warning. */
  UnknownField: error('An object has no such field'),
  /** Only the last counts. */
  DuplicateKey: error('A YAML key appears twice'),
  SchemaViolation: error('A required field is missing, or a value is out of range'),
  InvalidMetadata: error('A name, label or annotation is not valid'),
  /** The later one is skipped. With equal specs it is a warning. */
  DuplicateTuned: error('Two Tuneds of a pool have one name'),
  /**
   * The list is `spec.tuningConfig`, and HyperShift says nothing of the documents that it drops. Give each its own
   * ConfigMap. It is a warning if no NodePool among the inputs lists the ConfigMap, and so always in the webhook. A
   * source may have any number of documents.
   */
  DocumentIgnored: error('HyperShift keeps only the first document of a ConfigMap that a NodePool lists'),
  /**
   * The ConfigMap's first document is empty, is a List, or lacks `apiVersion` or `kind`. HyperShift then stops
   * updating the NodePool. It is a warning in the same cases as `DocumentIgnored`.
   */
  NodePoolRefuses: error('HyperShift cannot read a ConfigMap that a NodePool lists'),
  IgnoredField: warning('A field is not carried to the hosted cluster'),
  /** Put it in quotes: here, `010` becomes `8`. */
  ValueChanged: warning('YAML respells a value'),
  /** Rename it to `tuning`. */
  DeprecatedKey: warning('The data key is "tuned"'),
  /** This covers a misspelt label, a value other than `"true"`, and Tuneds under a key that nothing reads. */
  NotASource: warning('A ConfigMap looks like a source, but lacks the label'),
  /** This is about a List inside a source. One that wraps the objects of a file is fine. */
  ListNotPortable: warning('The Node Tuning Operator does not read a List'),
  /** `import` removes such fields. */
  PastedManifest: warning('The Node Tuning Operator cannot create a Tuned that has a resourceVersion'),
  /**
   * A mark is a label or annotation by which a deployment tool knows its own objects. The hosted copy would have it
   * too, so that tool may prune or overwrite the copy. `import` removes such marks. On the ConfigMap they are fine.
   *
   * | Tool | Marks |
   * |---|---|
   * | Argo CD | `app.kubernetes.io/instance`; `tracking-id`, `installation-id` and `instance` under `argocd.argoproj.io/` |
   * | Flux | `name` and `namespace` under `kustomize.toolkit.fluxcd.io/` and `helm.toolkit.fluxcd.io/` |
   * | Helm | `app.kubernetes.io/managed-by: Helm`; `release-name` and `release-namespace` under `meta.helm.sh/` |
   * | kapp | `app`, `association`, `identity` and `original` under `kapp.k14s.io/` |
   * | Rancher's Fleet | `hash` and `id` under `objectset.rio.cattle.io/` |
   * | Config Sync, kpt | `configmanagement.gke.io/managed`, `configsync.gke.io/resource-id` and `config.k8s.io/owning-inventory` |
   * | Open Cluster Management | `hosting-subscription` and `hosting-deployable` under `apps.open-cluster-management.io/` |
   * | kubectl | `kubectl.kubernetes.io/last-applied-configuration`, `applyset.kubernetes.io/part-of` |
   */
  OwnershipMark: warning('A Tuned has the marks of another tool, which may prune its copy'),
  /**
   * Its `spec.tuningConfig` names a ConfigMap that is not among the inputs, is in another namespace or holds no
   * tuning. This also covers that field misspelt or misplaced, an item with no `name`, and tuning listed in
   * `spec.config`. If the ConfigMap is kept elsewhere, switch the rule off on the NodePool.
   */
  NodePoolPointsNowhere: warning('A NodePool does not reach the tuning that it names'),
  /**
   * It ignores `tuned.openshift.io/deferred`, and applies each change at once. Only [tunebridge's agent](agent.md)
   * defers. It is a warning with `--openshift` and in a ConfigMap that is written for a NodePool to list, and
   * otherwise a note. `--target agent` leaves it out.
   */
  DeferralIgnored: warning('In a hosted cluster, the Node Tuning Operator defers no change'),
  /** Remove the field, or pass `--target-namespace`. */
  NamespaceReplaced: warning('A Tuned names another namespace than the target'),
  UnknownRule: warning('An annotation switches off a rule that does not exist'),
  /** That is [`tunebridge.dev/accept-skipped`](profiles.md). A misspelling of its name gives this too. */
  InvalidAcceptance: warning('The annotation that accepts what the agent skips is malformed'),
  /** It is valid only in a ConfigMap that is written for a NodePool to list, and not in a source. */
  NotChecked: note('A PerformanceProfile is not checked'),

  /** ## A pool's profiles and rules */

  /** Across two pools of a cluster it is a warning. The same text twice is fine. */
  ProfileConflict: error('One profile name has two texts'),
  InvalidProfileName: error('TuneD cannot load a profile of this name'),
  /** Separate names with commas. */
  InvalidInclude: error('An include cannot name a profile'),
  /**
   * It is only a warning, since a node may have profiles of its own. TuneD's and OpenShift's stock names are known, as
   * is `openshift-node-performance-<name>`.
   */
  UnknownProfile: warning('A name points to no known profile'),
  /**
   * The lowest priority number wins. OpenShift's own rules are at 30 and 40. For this and for `PriorityTie`, a rule is
   * held against the first 200 ways in which its pool's rules can match.
   */
  RuleNeverWins: warning('An earlier rule matches every node that this one does'),
  /** Kubernetes does not allow it, so the match never holds. Write the name in `label`, and one value in `value`. */
  ImpossibleMatch: warning('A match names a label or a value that cannot exist'),
  /** Without a `match`, the rule reaches the whole pool. */
  MachineConfigLabelsIgnored: warning('Hosted clusters ignore machineConfigLabels'),
  /** Add `include=openshift-node`. It needs `--openshift`, or the Tuned `default` among the inputs. */
  BaseProfileLost: warning("A winning profile displaces OpenShift's and includes nothing"),
  /**
   * No MachineConfig will carry them. Give those nodes a pool of their own. Where the agents [write the boot
   * loader](kernel-arguments.md), switch this rule off.
   */
  BootArgumentsNotCarried: warning('Kernel arguments are under a rule with a match'),
  /** The Tuneds' names, and then the order of writing, decide. */
  PriorityTie: note('Two rules of one priority can match the same node'),
  /** It is given only where the pool is known. */
  UnusedProfile: note('No rule or include names a profile'),

  /**
   * ## Beside the layers
   * [Scopes and FleetTunings](layers.md) become generated sources. Those get no findings, and cause none in other
   * sources.
   */

  /** Both are in `sysctls`, or both in `defaults`. It is a note where their selectors [only may overlap](tools.md#validate-overrides-and-conflicts). */
  KeySetTwice: error('Two FleetTunings give one setting two values on the same nodes'),
  /** Move a baseline to `spec.defaults`. If the override is meant, switch the rule off on either side. */
  KeyOverridden: warning("A key loses to a scope's or a FleetTuning's"),
  /** Those are the pool `ALL`, the Tuned `tunebridge-layers`, and the profile `tunebridge-<pool>` in its own pool. */
  ReservedName: error('A name is reserved for tuning from scopes and FleetTunings'),
  /**
   * That profile exists only while the pool has layers, and never for the agent. Write
   * `include=openshift-node,-tunebridge-workers`.
   */
  LayersIncludeNotOptional: error("An include of the layers' profile lacks its dash"),
  /** These nodes never have that profile. */
  LayersOfOtherPool: warning("An include names another pool's layers"),
  /** With `--openshift`, a `recommend` rule of priority 39 or 40 gets this, since the layers' own has priority 39. */
  LayersMayOutrank: warning("The layers' rule may outrank a rule"),

  /** ## A profile's text */

  /** A key before any section gives this too. */
  ProfileSyntax: error('TuneD cannot parse the profile'),
  UnevenIndentation: error('TuneD joins a line to the value above it'),
  AssertionFails: error('An assertion in the profile fails'),
  /**
   * The limits are 32 levels of includes, 256 profiles, 64 KiB for an expanded value, CPU number 16383, and a bound on
   * the work for one source.
   */
  ProfileTooComplex: error('Includes, variables or CPU lists are past a limit'),
  InvalidSetting: error('A setting of a section other than [sysctl] cannot be applied'),
  /** See [harmful values](profiles.md#harmful-values). */
  HarmfulValue: warning('A value can cut a node off, starve it or stop its kubelet'),
  UnknownSection: warning('No TuneD plugin has this name'),
  /**
   * It may be misspelt, belong in another section, or be another format's directive, as `blacklist=nouveau` is in
   * `[modules]`.
   */
  UnknownSetting: warning('A section has no such key'),
  /** Only the last counts. */
  DuplicateSetting: warning('A section sets one key to two values'),
  /** It takes such a value of `enabled`, `replace` or `prepend` for false, and keeps the quotes around a regular expression. */
  SurprisingControl: warning('TuneD misreads a key that steers a section'),
  /**
   * `drop=` takes keys as an included profile writes them in the section of the same name, separated by commas.
   * Nothing is said if an included profile is not at hand.
   */
  NothingDropped: warning('drop= names a key that no included profile sets'),
  /**
   * A variable sees only those before it, and one that overrides an included profile's keeps that one's place.
   * `prepend=true` in `[variables]` puts your new ones first.
   */
  UndefinedVariable: warning('A variable is used and not defined'),
  /** The variable that was meant keeps its default. */
  MisspeltVariable: warning('Nothing reads a variable, and it is a near miss of one that is read'),
  InvalidFunction: warning('A function is unknown, or has bad arguments'),

  /**
   * ## Sysctls
   * These come from the [catalogue of sysctls](profiles.md#the-catalogue-of-sysctls).
   */

  InvalidSysctlKey: error('A sysctl key cannot work as it is written'),
  /** Only ` #` starts a comment. */
  InvalidSysctlValue: error('The kernel will not accept the value'),
  UnknownSysctl: warning('The key is not a known sysctl'),
  /** In the example, a leading zero makes it octal. */
  SurprisingSysctlValue: warning('The kernel accepts the value, but not as it was meant'),
  RemovedSysctl: warning('Newer kernels do not have the key'),
  KubernetesOwnsSysctl: warning('The kubelet or kube-proxy sets the key'),
  /**
   * It zeroes the other, or both are one setting. They need not be in the same section, and one may be a kernel
   * argument. The default size of a huge page is taken to be 2 MiB, unless the profile has `default_hugepagesz`.
   */
  CancellingSysctls: warning('Writing one key undoes another'),
  /**
   * Here the larger of `all` and the interface's value counts. IPv6 forwarding without `accept_ra` gets it too, since
   * the node then loses the routes that it learnt from router advertisements. So does an exclusion that `all` overwrites.
   */
  VoidSetting: warning('One key takes away the effect of another'),
  /**
   * It is a warning for ports that the kernel keeps for root. It is a note where the range covers the default NodePort
   * range, 30000-32767, and `ip_local_reserved_ports` does not keep that back.
   */
  PortRangeOverlap: warning('The local port range takes in ports that have another use'),
  /**
   * The kernel refuses `kernel.msgmni`, `kernel.shmmni` or a last number of `kernel.sem` above 32,768, unless it was
   * booted with `ipcmni_extend`. A profile that has this argument in `[bootloader]` may go up to 16,777,216.
   *
   * It also refuses `ipfrag_low_thresh` above `ipfrag_high_thresh`, and likewise for IPv6, `net.sctp.rto_min` and
   * `kernel.sched_rt_runtime_us`. Where only one of a pair is set, the other counts with the kernel's default.
   */
  AboveKernelCeiling: warning('A value is above the ceiling that the kernel, or another key, sets for it'),
  /**
   * It counts huge pages, CPUs and memory only when it starts. Restart it after the change, or use a [kernel
   * argument](kernel-arguments.md).
   */
  KubeletRestartNeeded: warning('The kubelet does not see the change until it restarts'),
  IrreversibleSysctl: warning('Only a reboot undoes the value'),
  /** One note lists all of a manifest's keys for that module. */
  SysctlNeedsModule: note('The key exists only while a module is loaded'),
  /** The setting reaches only the node and its `hostNetwork` pods. One note lists all of a manifest's keys. */
  NotInheritedByPods: note('Pods have their own value'),

  /**
   * ## Kernel arguments
   * These look at the command line that a profile comes to, with its includes and variables. A value that only the
   * node knows is passed over. Past 8 KiB of `cmdline` keys, only the length is checked.
   */

  /**
   * Here it reserves 10,256 pages. The message says what was probably meant.
   *
   * | Checked | Such as |
   * |---|---|
   * | The values of common arguments: huge pages, CPU lists, power, the IOMMU, watchdogs, sizes and `sysctl.*` | `nohz_full=0-7,^3`, `numa_balancing=0` |
   * | Near misses of their names | `transparent_hugepages=never` |
   * | The order of a size and its count | `hugepages=16 hugepagesz=1G` |
   * | Spaces, commas, quotes and signs | `isolcpus=2, 3`, `nosmt,quiet` |
   * | A template's text | `{{ .Values.cpus }}`, `<cpus>`, `$CPUS` |
   */
  MisreadKernelArgument: warning('The kernel will not read an argument as it was meant'),
  /**
   * Only two different values give this. An argument that may repeat, such as `console`, `tsc` or
   * `modprobe.blacklist`, gives nothing, and neither does an unknown name without a dot.
   *
   * | Argument | What holds |
   * |---|---|
   * | `isolcpus` for each flag, `nohz_full`, `default_hugepagesz`, `hugepages` for each size | The first |
   * | `intel_pstate=disable`, `idle=poll`, `amd_iommu=off` | That value, wherever it stands |
   * | The other common arguments, and a module's parameter | The last |
   */
  RepeatedKernelArgument: warning('A kernel argument is given twice, and only one counts'),
  /**
   * They expand to 2,048 bytes or more, which is the limit on x86 and Arm. Write CPU lists as ranges. Within 400 bytes
   * of the limit it is a note, since the node's own arguments count too.
   */
  CommandLineTooLong: warning("The kernel arguments are past the kernel's limit"),
  /**
   * Such a key starts with `-`. TuneD compares whole arguments before it expands variables, and never removes the
   * node's own. Nothing is said if an included profile that is not at hand may add the argument.
   */
  NothingRemoved: warning('A cmdline key removes an argument that no earlier key adds'),

  /**
   * ## The node agent
   * Only [`validate --target agent`](tools.md#validate---target-agent) applies these. An error is one that would make a node Degraded. It is a
   * warning where [the agent takes it for one](profiles.md): in a stock profile, in `default`, or once it is accepted.
   */

  AgentSkipsSection: error('The agent does not apply a section'),
  /** It does not support the key, or the value is invalid or cannot be known. */
  AgentSkipsSetting: error('The agent does not apply a key'),
  /**
   * If your agents run with `--allow-program-keys`, switch this rule off for the Tuned. In a scope or a FleetTuning it
   * is a warning, with any target.
   */
  AgentRefusesValue: error('The agent refuses a value of several lines, or one that names a program'),
  /** For a node that has a profile of its own, give its folder with `--profile-dir`. */
  AgentSkipsProfile: error('The agent cannot load a profile, or a file that it includes'),
  /** It is given only if that rule could have won. */
  AgentSkipsRule: error('The agent passes over a rule that matches a pod label'),
  /**
   * That profile is not checked, since its text is [not at hand](profiles.md). Give its folder with `--profile-dir`,
   * or run `validate` in the image.
   */
  AgentNeedsProfile: warning('Each node must have a stock profile'),
} as const satisfies Readonly<Record<string, RuleInfo>>;

export type RuleName = keyof typeof rules;

const byName: ReadonlyMap<string, RuleInfo> = new Map(Object.entries(rules));

export function ruleNamed(name: string): RuleInfo | undefined {
  return byName.get(name);
}

/** The names in a flag or an annotation, separated by commas or spaces. */
export function ruleNamesIn(text: string | undefined): string[] {
  return text?.split(/[\s,]+/).filter(Boolean) ?? [];
}

/** Why a flag or an annotation cannot switch off the rule of this name, if it cannot. */
export function ignoreFault(name: string): string | undefined {
  const rule = ruleNamed(name);
  if (rule?.unreadable)
    return `names ${name}, which cannot be ignored, because such a source cannot be read; remove it`;
  if (rule !== undefined) return undefined;
  const fix = typoFix(name, Object.keys(rules), 'remove it, or write the name in brackets that ends a finding');
  return `names ${quote(name)}, which is no rule; ${fix}`;
}
