import type { Severity } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { typoFix } from '../text/nearest.js';

export interface RuleInfo {
  /** The worst that it can be. */
  readonly severity: Severity;
  readonly summary: string;
  /** The bridge cannot read such a source, so the rule cannot be switched off. */
  readonly unreadable?: true;
}

const unreadable = (summary: string): RuleInfo => ({ severity: 'error', summary, unreadable: true });
const error = (summary: string): RuleInfo => ({ severity: 'error', summary });
const warning = (summary: string): RuleInfo => ({ severity: 'warning', summary });
const note = (summary: string): RuleInfo => ({ severity: 'note', summary });

/** Every rule by its name, which is public and stable, and is also the reason in status and Events. */
export const rules = {
  InvalidEncoding: unreadable('The bytes are not text that YAML allows'),
  InvalidSyntax: unreadable('The text is not YAML or JSON'),
  LimitExceeded: unreadable('The text is past a limit'),
  MissingKey: unreadable('A source has no data key "tuning"'),
  MissingPool: unreadable('A source names no pool'),
  InvalidPool: unreadable("A source's pool is not a valid name"),
  WrongKind: unreadable('A document is not a Tuned'),
  WrongType: unreadable('A field has the wrong type'),
  MissingName: unreadable('A Tuned has no name'),
  MisspeltField: unreadable('A field is a near miss of a known one'),
  MisplacedField: unreadable('A field is indented wrongly'),
  InvalidScope: unreadable("A scope's ConfigMap cannot be read"),
  InvalidFleetTuning: unreadable("A FleetTuning's spec cannot be carried out"),
  MoreProblems: unreadable('There are more findings than are shown'),

  UnknownField: error('An object has no such field'),
  DuplicateKey: error('A YAML key appears twice'),
  SchemaViolation: error('A required field is missing, or a value is out of range'),
  InvalidMetadata: error('A name, label or annotation is not valid'),
  DuplicateTuned: error('Two Tuneds of a pool have one name'),
  DocumentIgnored: error('HyperShift keeps only the first document of a ConfigMap that a NodePool lists'),
  NodePoolRefuses: error('HyperShift cannot read a ConfigMap that a NodePool lists'),
  IgnoredField: warning('A field is not carried to the hosted cluster'),
  ValueChanged: warning('YAML respells a value'),
  DeprecatedKey: warning('The data key is "tuned"'),
  NotASource: warning('A ConfigMap looks like a source, but lacks the label'),
  ListNotPortable: warning('The Node Tuning Operator does not read a List'),
  PastedManifest: warning('The Node Tuning Operator cannot create a Tuned that has a resourceVersion'),
  OwnershipMark: warning('A Tuned has the marks of another tool, which may prune its copy'),
  NodePoolPointsNowhere: warning('A NodePool does not reach the tuning that it names'),
  DeferralIgnored: warning('In a hosted cluster, the Node Tuning Operator defers no change'),
  NamespaceReplaced: warning('A Tuned names another namespace than the target'),
  UnknownRule: warning('An annotation switches off a rule that does not exist'),
  InvalidAcceptance: warning('The annotation that accepts what the agent skips is malformed'),
  NotChecked: note('A PerformanceProfile is not checked'),

  ProfileConflict: error('One profile name has two texts'),
  InvalidProfileName: error('TuneD cannot load a profile of this name'),
  InvalidInclude: error('An include cannot name a profile'),
  UnknownProfile: warning('A name points to no known profile'),
  RuleNeverWins: warning('An earlier rule matches every node that this one does'),
  ImpossibleMatch: warning('A match names a label or a value that cannot exist'),
  MachineConfigLabelsIgnored: warning('Hosted clusters ignore machineConfigLabels'),
  BaseProfileLost: warning("A winning profile displaces OpenShift's and includes nothing"),
  BootArgumentsNotCarried: warning('Kernel arguments are under a rule with a match'),
  PriorityTie: note('Two rules of one priority can match the same node'),
  UnusedProfile: note('No rule or include names a profile'),

  KeySetTwice: error('Two FleetTunings give one setting two values on the same nodes'),
  KeyOverridden: warning("A key loses to a scope's or a FleetTuning's"),
  ReservedName: error('A name is reserved for tuning from scopes and FleetTunings'),
  LayersIncludeNotOptional: error("An include of the layers' profile lacks its dash"),
  LayersOfOtherPool: warning("An include names another pool's layers"),
  LayersMayOutrank: warning("The layers' rule may outrank a rule"),

  ProfileSyntax: error('TuneD cannot parse the profile'),
  UnevenIndentation: error('TuneD joins a line to the value above it'),
  AssertionFails: error('An assertion in the profile fails'),
  ProfileTooComplex: error('Includes, variables or CPU lists are past a limit'),
  InvalidSetting: error('A setting of a section other than [sysctl] cannot be applied'),
  HarmfulValue: warning('A value can cut a node off, starve it or stop its kubelet'),
  UnknownSection: warning('No TuneD plugin has this name'),
  UnknownSetting: warning('A section has no such key'),
  DuplicateSetting: warning('A section sets one key to two values'),
  SurprisingControl: warning('TuneD takes this value of enabled, replace or prepend for false'),
  UndefinedVariable: warning('A variable is used and not defined'),
  InvalidFunction: warning('A function is unknown, or has bad arguments'),

  InvalidSysctlKey: error('A sysctl key cannot work as it is written'),
  InvalidSysctlValue: error('The kernel will not accept the value'),
  UnknownSysctl: warning('The key is not a known sysctl'),
  SurprisingSysctlValue: warning('The kernel accepts the value, but not as it was meant'),
  RemovedSysctl: warning('Newer kernels do not have the key'),
  KubernetesOwnsSysctl: warning('The kubelet or kube-proxy sets the key'),
  CancellingSysctls: warning('Writing one key undoes another'),
  VoidSetting: warning('One key takes away the effect of another'),
  PortRangeOverlap: warning('The local port range takes in ports that have another use'),
  AboveKernelCeiling: warning("A System V limit is above the kernel's ceiling"),
  KubeletRestartNeeded: warning('The kubelet does not see the change until it restarts'),
  IrreversibleSysctl: warning('Only a reboot undoes the value'),
  SysctlNeedsModule: note('The key exists only while a module is loaded'),
  NotInheritedByPods: note('Pods have their own value'),

  MisreadKernelArgument: warning('The kernel will not read an argument as it was meant'),
  RepeatedKernelArgument: warning('A kernel argument is given twice, and only one counts'),
  CommandLineTooLong: warning("The kernel arguments are past the kernel's limit"),
  NothingRemoved: warning('A cmdline key removes an argument that no earlier key adds'),

  AgentSkipsSection: error('The agent does not apply a section'),
  AgentSkipsSetting: error('The agent does not apply a key'),
  AgentRefusesValue: error('The agent refuses a value of several lines, or one that names a program'),
  AgentSkipsProfile: error('The agent cannot load a profile, or a file that it includes'),
  AgentSkipsRule: error('The agent passes over a rule that matches a pod label'),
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
