/**
 * The public reasons, each with the text that the reference shows. They are types, so no process loads them. A test
 * holds them against the reasons that the code gives.
 */

/** The reasons of problems, other than the names of rules that mean the same in both places. */
export interface ProblemReasons {
  /**
   * ## A source has a fault
   * The controller reports a source's faults under the names of the [rules](rules.md).
   *
   * | Rules | What the controller does |
   * |---|---|
   * | [The source cannot be read](rules.md#the-source-cannot-be-read) | Reports an error. The source's Tuneds [stay as they were](sources.md) |
   * | `UnknownField`, `IgnoredField`, `DuplicateKey`, `ValueChanged`, `DeprecatedKey`, `ListNotPortable`, `NamespaceReplaced` | Reads the source, with a warning. An unknown or ignored field is dropped |
   * | `MoreProblems` | Reports it past 20 findings, as an error if any of the rest is one |
   * | `NotASource` | `diff -f` and `status` warn of a ConfigMap that lacks the label |
   * | Those for profiles, selection and sysctls | Reports errors and warnings a moment after it has written the Tuned. They stop no sync. An error makes the pool `Degraded`, since some of its tuning will not take effect. The annotation `tunebridge.dev/ignore` switches a rule off |
   *
   * Two things count only in a namespace with an [observed](clusters.md) cluster, because they matter only to the Node
   * Tuning Operator: OpenShift's `default` Tuned, and one profile name with different texts in two pools.
   */

  /** Warning. The source or scope is for a cluster that is not registered. */
  UnknownCluster: true;

  /** ## A Tuned has not arrived, or has not gone */

  /**
   * An earlier manifest has the same hosted name. An exact copy is only a warning, and so is one that [a
   * FleetTuning's](rollouts.md) beats.
   */
  DuplicateTuned: true;
  /** As `DuplicateTuned`, but the two are in different pools whose names have the same hash. */
  HashCollision: true;
  /** The hosted server refuses the Tuned as invalid. */
  TunedRefused: true;
  /** The write failed, and is being retried. */
  WriteFailed: true;
  /** The hosted server asks for fewer requests, and the write is being retried. */
  Throttled: true;
  /** Another writer keeps undoing the controller's writes. It clears after a minute without that. */
  Contested: true;
  /** The Tuned is being deleted, and waits for finalizers. */
  TunedTerminating: true;
  /** The Tuned stays, since it may belong to a source that is unreadable. */
  TunedKept: true;
  /** No source declares the Tuned, and it shows another owner. */
  ForeignTuned: true;
  /** A loss of tuning [awaits an approval](safeguards.md). It may be of a scope's or a FleetTuning's keys. */
  PruneHeld: true;
  /**
   * A delete waits for `--prune-delay`, for `--adoption-delay`, for the Tuned that replaces this one, or for a deleted
   * generated source to be written again.
   */
  PruneWaiting: true;
  /**
   * Nothing is deleted, because the sources' namespace is being deleted or cannot be read, the sources cannot be
   * watched, or the cluster's [prune record](safeguards.md) cannot be written.
   */
  PruneBlocked: true;
  /** In a cluster that is only observed, what the Node Tuning Operator wrote differs from what tunebridge would. */
  ResultDiffers: true;

  /**
   * ## Nodes and kernel arguments
   * Each of these is for a pool or a cluster, never for one node. Only the errors get an Event.
   */

  /**
   * Error. Some [nodes](status.md) failed to apply their profile. There is one for each error, with the nodes that
   * have it.
   */
  NodesDegraded: true;
  /** Warning. Some nodes await a reboot. */
  NodesAwaitReboot: true;
  /** Warning. Some nodes are not Ready, or have no Profile. */
  NodesSilent: true;
  /** Warning. A node is [paused](agent.md). */
  NodesPaused: true;
  /** Warning. A node asks for a pause, and the program that tunes it cannot pause. */
  PauseIgnored: true;
  /** Warning. A pool has no source, and some of its agents have not yet reported that they are without tuning. */
  NodesStillTuned: true;
  /** Warning. Some Nodes have [no pool label](gate.md), and cannot be taken to be in `default`. */
  NodesWithoutPool: true;
  /**
   * Warning. The cluster has Nodes, but none in a pool that one of your sources names. The pool's name or the pool
   * label may be wrong.
   */
  PoolWithoutNodes: true;
  /**
   * Warning. Nodes or Profiles are forbidden, lack their CRD, or are past [a limit on one cluster](clusters.md#limits-on-one-cluster). A
   * refusal is tried again within a minute.
   */
  NodesUnseen: true;
  /**
   * Warning. The pool wants [kernel arguments](kernel-arguments.md), and nothing takes them to its nodes. Its NodePool
   * may have yet to [name them](kernel-arguments.md).
   */
  KernelArgumentsNotCarried: true;
  /** Warning. A change to the pool's MachineConfig [waits a minute](kernel-arguments.md). */
  MachineConfigWaiting: true;
  /** Error or warning. The pool's MachineConfig is [left as it is](kernel-arguments.md). */
  MachineConfigHeld: true;
  /** Error. The management cluster refused the write of the pool's MachineConfig, or did not answer. */
  MachineConfigFailed: true;

  /** ## Layers */

  /**
   * Warning. A layer [overrides or cancels](layers.md) a line of your own profile, or a weaker layer's key. It gets no
   * Event.
   */
  KeyOverridden: true;
  /** Warning. A key is [not in effect](status.md#keys-that-are-not-in-effect) on some nodes. It gets no Event. */
  LayerNotInEffect: true;
  /**
   * Error. A scope cannot be read, or two of its ConfigMaps disagree, so the clusters that it reaches keep the scoped
   * keys that they have. Its Event is on the scope, and their statuses repeat it.
   */
  InvalidScope: true;
  /** Warning. A FleetTuning was deleted, and its keys stay. To remove them, create one of that name with no sysctls. */
  OrphanedTuning: true;
  /**
   * Error or warning. The cluster's name cannot be a label, an observed cluster's pools are unknown or it shares
   * its namespace with another, the Tuneds are too large for a source, or the prune policy `none` keeps
   * a generated Tuned that has lost its source.
   */
  LayersUndelivered: true;
  /**
   * Error. The record of what FleetTunings gave the cluster is damaged, or is from a newer release. Its layers stay as
   * they are.
   */
  InvalidLedger: true;
  /** Error. One of a FleetTuning's `spec.tuneds` is not valid, or is there twice. */
  InvalidTuned: true;

  /** ## The agent, under `--install-agent` */

  /** Note. The Node Tuning Operator or somebody else's installation tunes the nodes, so the controller installs nothing. */
  AgentLeftAlone: true;
  /** Error or warning. Part of the installation cannot be read or written, or the agent runs beside the operator's daemon. */
  AgentInstallFailed: true;
  /** Note. A new agent comes in a later wave. It is a warning while that agent fails in another cluster. */
  AgentUpgradeWaiting: true;
  /** Error. A new agent has [failed here](clusters.md#how-a-new-agent-is-judged), and goes to no further cluster. */
  AgentUpgradeFailed: true;

  /** ## The cluster */

  /** There is no connection, or no answer. */
  Unreachable: true;
  /** The credentials are refused. */
  Unauthorized: true;
  /** The credentials lack the [hosted Role](charts.md), or `sync` may not [claim the cluster](clusters.md). */
  Forbidden: true;
  /** The cluster lacks the Tuned CRD. Install it, and `run` goes on by itself. */
  TunedCRDMissing: true;
  /** The cluster lacks the target namespace. Create it, and `run` goes on by itself. */
  TargetNamespaceMissing: true;
  /** A reply from the cluster is past [the limit on its size](clusters.md#limits-on-one-cluster). */
  ReplyTooLarge: true;
  /** The cluster sends changes faster than [the limit](clusters.md#limits-on-one-cluster). */
  EventFlood: true;
  /** The Secret or its key is absent. */
  KubeconfigMissing: true;
  /** The kubeconfig is broken, or is not self-contained. */
  KubeconfigRefused: true;
  /** An annotation is bad or unknown, or two objects register one name. */
  InvalidRegistration: true;
  /** [Another registration](clusters.md#two-registrations-of-one-cluster) leads to the same place. */
  RegistrationClash: true;
  /** The setting has no effect on an observed cluster. */
  SettingIgnored: true;
  /** The watch on the sources has failed for 30 s. This is in status and the log, and gets no Event. */
  SourcesUnwatched: true;
  /**
   * [Another controller holds the cluster](clusters.md). The one that waits reports it, or `sync` does. Stop one of
   * the two.
   */
  ControllerOverlap: true;
  /** The cluster is paused, and its sources declare tuning that it has not been seen to hold. It gets no Event. */
  ChangesWaiting: true;
  /** The cluster's tuning is [being taken back](clusters.md#untuning-a-cluster). It gets no Event. */
  Untuning: true;
  /** Its tuning has been taken back, and its nodes are restored. It gets no Event. */
  Untuned: true;
  /** No shard selects the cluster any more, or no controller holds it. */
  NotServed: true;
  /** The status ConfigMap is damaged, or is from a newer release. */
  StatusUnreadable: true;

  /** ## Only from `diff` */

  /** Note. With `--prune`, the input lacks an object, so it counts as deleted. */
  Pruned: true;
  /** Note. The input lacks an object, but it stays, since something else made it. */
  NotPruned: true;
  /** Error or warning. The preview leaves something out. The message says what. */
  NotPreviewed: true;
  /** Note. The cluster is paused, and changes wait for it. */
  ClusterPaused: true;
  /** Note. A rollout has begun, and what its later waves bring is shown too. */
  RolloutUnderWay: true;
  /** Warning. A rollout is paused, so what is shown of it waits. */
  RolloutPaused: true;
  /** Error. A FleetTuning's spec is not in force, and is not tried again as it stands. */
  RolloutStalled: true;

  /** ## Only from `import` */

  /** Warning. Part of the input is left out, or will not work as it did. The message gives its place and the fix. */
  NotImported: true;

  /** ## Only from `explain` */

  /**
   * A variable or a function is unknown, or a function's arguments are wrong, so TuneD leaves the text as it is
   * written.
   */
  NotExpanded: true;
  /** The hosted Tuned differs from what is declared, and is the one explained. */
  TunedDiffers: true;
  /** The hosted cluster lacks a declared Tuned, so it is left out. */
  TunedMissing: true;
  /** No readable source declares a hosted Tuned, so its values have no line. */
  TunedUndeclared: true;
  /** The Node has no pool label, and cannot be taken to be in `default`. */
  PoolUnknown: true;
  /** A source is for one cluster, and is left out. Name that cluster with `--cluster`. */
  SourceNarrowed: true;
  /** Note. The explanation rests on an assumption about a FleetTuning's selectors. */
  SelectorsAssumed: true;
  /** The inputs have no tuning for the pool. */
  UnknownPool: true;

  /**
   * ## Only from `status`
   * It also shows the [reasons of FleetTunings](events.md#on-a-fleettuning).
   */

  /** A controller's Lease has lapsed, so no edit arrives. */
  ControllerDown: true;
  /** No shard acts on scopes and FleetTunings. */
  GeneratorDown: true;
  /** A cluster has been `Syncing` for more than 10 minutes. */
  SyncStalled: true;
  /** The generated sources lack what the scopes declare. */
  ScopesNotGenerated: true;
  /** A value from `sysctls set` lies over a declared one. Unset it once the value that you want is declared. */
  HotfixOnTop: true;
  /** A source or a scope goes nowhere, since its namespace has no cluster. */
  NoCluster: true;
  /** A ledger or saved copies are for a cluster that is not registered. */
  LeftOver: true;
  /** No controller has seen a FleetTuning. */
  Unobserved: true;
  /** A FleetTuning selects no cluster. */
  SelectsNothing: true;
  /** Two FleetTunings give one setting two values. */
  Conflicted: true;
  /** A finished rollout went on without some clusters, and they have not caught up. */
  ClustersLeftBehind: true;
}

/** The reasons of Events, other than those of problems. */
export interface EventReasons {
  /**
   * ## On a source, a scope or a registration
   * Each [problem](problems.md) gets an Event with its own reason. These come on top.
   */

  /** A pool has lost its last Tuned. */
  PoolUntuned: true;
  /** A source or a scope was edited. The message lists the keys that changed. */
  TuningEdited: true;
  /** A source or a scope was deleted. The message lists the keys that went. */
  TuningDeleted: true;
  /** A Tuned was changed or deleted in the hosted cluster, and is put back. */
  DriftRepaired: true;

  /**
   * ## On a FleetTuning
   * These are also the reasons of its `Ready` condition. See [rollouts](rollouts.md).
   */

  /** It selects no cluster, so there is none to try the revision on. */
  NoClusters: true;
  /** The next stage needs an approval. */
  AwaitingApproval: true;
  /** The next wave waits for a window. */
  OutsideWindow: true;
  /** A check returns a series. */
  CheckFiring: true;
  /** A check has no answer from Prometheus. */
  CheckUnanswered: true;
  /** A wave is under way. */
  Progressing: true;
  /** A wave's clusters have the revision, and must stay well for the soak time. */
  Soaking: true;
  /** Every cluster has the revision, and no node has reported it. Check that the agents run. */
  Unproven: true;
  /** The waves are over, and some clusters are still being given the revision that has passed. */
  Converging: true;
  /** The rollout is complete. */
  RolledOut: true;
  /** `spec.paused` is set. */
  Paused: true;
  /** A revision failed, and is being taken back. */
  RollingBack: true;
  /** A revision failed, and has been taken back. */
  RolledBack: true;
  /** A revision failed, and the clusters that have it keep it. */
  Halted: true;
  /** The rollout is complete, but some of its tuning is not in force. */
  NotInForce: true;
  /** The spec cannot be carried out. */
  InvalidSpec: true;
  /** Some clusters' labels cannot be read, so it is not known whether it selects them. */
  LabelsUnknown: true;

  /**
   * ## On a Node
   * The agent gives these for the [files and units](gardener.md) of an OperatingSystemConfig.
   */

  /** The config has been applied. */
  OSCApplied: true;
  /** A file or a unit had changed, and is put back. */
  OSCDriftRepaired: true;
  /** A step failed, or the Secret cannot be watched. */
  OSCFailed: true;
  /** The config is refused, or something else that the agent reads for it is not valid. */
  OSCInvalid: true;
  /** The Secret does not exist. Files and units stay as they are. */
  OSCMissing: true;
  /** The config asks for something that the agent does not apply. */
  OSCUnsupported: true;
  /** The config waits to be applied. The message says for what. */
  OSCWaiting: true;
  /** A unit was restarted. */
  SystemDUnitRestart: true;
  /** A unit was stopped. */
  SystemDUnitStop: true;

  /** ## On a pod */

  /** [The gate](gate.md) holds the pod. The message says what blocks it. */
  WaitingForTuning: true;
}
