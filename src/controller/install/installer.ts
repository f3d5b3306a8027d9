import type { AgentStatus, InstallRecord } from '../../api/agent-install.js';
import type { Problem } from '../../api/problem.js';
import { reasons } from '../../api/profile.js';
import type { Cluster } from '../../fleet/cluster.js';
import { asApiError } from '../../kube/errors.js';
import { Informer } from '../../kube/informer.js';
import { keyOf } from '../../kube/resource.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import type { Logger } from '../../runtime/logger.js';
import type { InTurn } from '../../runtime/start-limiter.js';
import { type Rate, TokenBucket } from '../../runtime/token-bucket.js';
import type { ControllerContext } from '../context.js';
import type { HostedCluster } from '../hosted/cluster.js';
import { EventMeter } from '../hosted/event-meter.js';
import { type AgentRelease, manifestsFor } from './manifests.js';
import { type AgentDaemonSet, agentDaemonSets, tunedDaemonSets } from './objects.js';
import * as problems from './problems.js';
import { type AgentObservation, isWayBack, judgeAgent, type TrialProgress, upgradeRecord } from './trial.js';
import type { AgentWaves } from './waves.js';
import { type InstallOutcome, InstallWriter } from './writer.js';

/** What `--install-agent` asks of the whole fleet. */
export interface AgentInstall {
  readonly release: AgentRelease;
  readonly soakMs: number;
  readonly waves: AgentWaves;
}

export interface AgentInstallerOptions extends AgentInstall {
  readonly cluster: Cluster;
  readonly context: ControllerContext;
  readonly logger: Logger;
  readonly hosted: HostedCluster;
  readonly stopping: AbortSignal;
  readonly inTurn?: InTurn;
  /** What the cluster's stored status says. It stands until the cluster has been seen. */
  readonly stored: AgentStatus | undefined;
  /** `review` may have news. */
  readonly onChange: () => void;
}

export interface AgentReview {
  /** Absent where the controller keeps no agent. */
  readonly status?: AgentStatus;
  readonly problems: readonly Problem[];
  readonly dueInMs: number;
}

const resyncMs = 10 * 60_000;
/** The watch of Tuneds asks for a missing CRD at least this often. */
const maxSettleMs = 20_000;
const eventRate: Rate = { perSecond: 20, burst: 1000 };
/** Of passes that write, so that we do not fight another writer at full speed. */
const writeRate: Rate = { perSecond: 1 / 60, burst: 5 };
const capacity = { maxBytes: 64 * 1024, bytesOf: (): number => 1024 };
const passKey = 'agent';

/** Keeps the agent in one hosted cluster. It needs no Tuned CRD there, since it is the one that brings that. */
export class AgentInstaller {
  readonly #options: AgentInstallerOptions;
  readonly #daemonSets: Informer<AgentDaemonSet>;
  readonly #meter: EventMeter;
  readonly #queue: KeyedQueue;
  readonly #writer: InstallWriter;
  readonly #budget: TokenBucket;
  #judgement: TrialProgress | undefined;
  /** Of the last pass. */
  #outcome: InstallOutcome | undefined;
  /** Somebody else tunes the nodes, so the cluster takes no part in waves. */
  #isShared = false;
  #awaitsNodes = false;
  #installedAtMs = -Infinity;

  constructor(options: AgentInstallerOptions) {
    const { context, hosted, logger, stored, stopping, inTurn = (_, task) => void task(), onChange } = options;
    const { clock } = context;
    this.#options = options;
    this.#judgement = stored && { status: stored };
    this.#writer = new InstallWriter(hosted.client, logger);
    this.#budget = new TokenBucket(writeRate, clock);
    this.#meter = new EventMeter(eventRate, clock, () => {});
    this.#queue = new KeyedQueue({
      concurrency: 1,
      clock,
      reconcile: () => this.#reconcile().finally(onChange),
      onError: (err) => logger.error({ err }, "a pass over the agent's installation failed"),
    });
    this.#daemonSets = new Informer({
      client: hosted.client,
      collection: agentDaemonSets,
      clock,
      capacity,
      dispensable: true,
      meter: this.#meter,
      onHealth: () => this.resync(),
      onChange: (before, after) => (isSameSpec(before, after) ? onChange() : this.resync()),
    });
    inTurn('nodes', () => this.#daemonSets.attempt(stopping));
  }

  /** For how long a report should wait at most, because the CRD or the namespace that it would miss is on its way. */
  get settlingMs(): number {
    const { context, hosted } = this.#options;
    if (this.#outcome === undefined) return this.#daemonSets.failure === undefined ? Infinity : 0;
    return hosted.isReady ? 0 : Math.max(0, this.#installedAtMs + maxSettleMs - context.clock.elapsedMs());
  }

  /** The wave, or the cluster, may have changed. */
  resync(): void {
    this.#queue.add(passKey);
  }

  /** What can be seen of the cluster's nodes may have changed. */
  nodesChanged(): void {
    if (this.#awaitsNodes && this.#areNodesKnown) this.resync();
  }

  /** Judges the agent by its pods and its nodes as they are now. */
  review(): AgentReview {
    const { cluster, hosted, release, waves, soakMs } = this.#options;
    const { failure, isKnown } = this.#daemonSets;
    if (!isKnown || hosted.nodes?.isFilling) {
      // Any other failure is the whole cluster's, and is told as that.
      const unseen = failure !== undefined && (hosted.isReady || failure.kind === 'forbidden');
      const problem = unseen ? problems.daemonSetsUnseen(failure) : this.#outcome?.problem;
      // Time in which the nodes are not seen is no part of a soak.
      this.#judgement &&= { status: this.#judgement.status };
      return { status: this.#judgement?.status, problems: problem ? [problem] : [], dueInMs: Infinity };
    }
    const seen = this.#isShared ? undefined : this.#observe();
    const judgement = seen && judgeAgent(seen, this.#judgement, soakMs);
    this.#judgement = judgement;
    const { status, harm, dueInMs = Infinity } = judgement ?? {};
    const { problem } = this.#outcome ?? {};
    const isBehind = status !== undefined && status.version !== release.version;
    const found = [
      problem,
      isBehind && problem === undefined && problems.awaitsWave(release.image, keyOf(cluster), waves.wave),
      !isBehind && harm !== undefined && problems.failedUpgrade(harm, cluster.settings.targetNamespace),
    ];
    return { status, problems: found.filter((one) => typeof one === 'object'), dueInMs };
  }

  /** Resolves when the write in flight has finished. */
  drain(): Promise<void> {
    this.#meter.close();
    return this.#queue.close();
  }

  /** Or known to be out of sight. */
  get #areNodesKnown(): boolean {
    const { isReady, nodes } = this.#options.hosted;
    return isReady && !nodes?.isFilling;
  }

  async #reconcile(): Promise<Result> {
    if (!this.#daemonSets.isKnown) return {};
    const restMs = this.#budget.spend(0);
    if (restMs > 0) return { requeueAfterMs: restMs };
    const outcome = await this.#pass().catch(
      (error: unknown): InstallOutcome => ({
        problem: problems.installFailure(undefined, asApiError(error)),
        retry: true,
      }),
    );
    this.#outcome = outcome;
    if (outcome.hasWritten) this.#budget.spend(1);
    if (outcome.hasWritten && !outcome.problem) this.#installedAtMs = this.#options.context.clock.elapsedMs();
    return { retry: outcome.retry, requeueAfterMs: resyncMs * (0.75 + Math.random() / 4) };
  }

  async #pass(): Promise<InstallOutcome> {
    const { cluster, hosted, release, stopping } = this.#options;
    this.#awaitsNodes = false;
    const other = [...this.#daemonSets.store.values()].find((one) => !this.#isOwn(one));
    this.#isShared = other !== undefined || (await hosted.client.page(tunedDaemonSets, 1)).items.length > 0;
    if (other !== undefined) return { problem: problems.leftToOther('DaemonSet', keyOf(other)) };
    if (this.#isShared) return { problem: this.#observe() ? problems.besideOperator() : problems.leftToOperator() };
    const record = this.#recordToWrite();
    return record ? this.#writer.write(manifestsFor(release, cluster.settings, record), stopping) : {};
  }

  /** There is none while the cluster waits for a new version, since the manifests of its own are not known. */
  #recordToWrite(): InstallRecord | undefined {
    const { cluster, release, waves, soakMs } = this.#options;
    const seen = this.#observe();
    if (seen === undefined) return { version: 1, agent: release.version };
    const { daemonSet } = seen;
    if (daemonSet.record?.agent === release.version) return daemonSet.record;
    const { status } = judgeAgent(seen, this.#judgement, soakMs);
    if (isWayBack(release.version, daemonSet, status)) return upgradeRecord(release.version, seen, status);
    if (!waves.wave.admitted.has(keyOf(cluster))) return undefined;
    // How the nodes stand now is what the new version is judged against.
    this.#awaitsNodes = !this.#areNodesKnown;
    return this.#awaitsNodes ? undefined : upgradeRecord(release.version, seen, status);
  }

  #observe(): AgentObservation | undefined {
    const { context, hosted } = this.#options;
    const daemonSet = [...this.#daemonSets.store.values()].find((one) => this.#isOwn(one));
    const watch = hosted.nodes?.seesAll ? hosted.nodes : undefined;
    const degraded = watch?.nodes().filter(({ name }) => {
      const condition = watch.profileOf(name)?.degraded;
      return condition?.status === 'True' && condition.reason !== reasons.deferredUpdate;
    });
    return daemonSet && { daemonSet, degraded: degraded?.length, now: context.clock.date() };
  }

  #isOwn({ isOurs, namespace }: AgentDaemonSet): boolean {
    return isOurs && namespace === this.#options.cluster.settings.targetNamespace;
  }
}

function isSameSpec(a: AgentDaemonSet | undefined, b: AgentDaemonSet | undefined): boolean {
  return a?.uid === b?.uid && a?.generation === b?.generation && a?.isOurs === b?.isOurs;
}
