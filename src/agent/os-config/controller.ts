import { formatDuration, parseDuration } from '../../api/duration.js';
import * as names from '../../api/os-config.js';
import { filesOf } from '../../host/files.js';
import { systemdOf } from '../../host/systemd.js';
import type { KubeClient } from '../../kube/client.js';
import { EventRecorder } from '../../kube/events.js';
import { type Health, Informer } from '../../kube/informer.js';
import type { Service } from '../../kube/leadership.js';
import { messageOf, UsageError } from '../../runtime/errors.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import type { AgentContext } from '../context.js';
import { nodeNamed, type OwnNode } from '../own-node.js';
import type { Host } from './host.js';
import { RegistryImages } from './image/images.js';
import type { Journal } from './journal.js';
import { type Config, Keeper } from './keeper.js';
import { bootstrapPaths, type Notice, sha256, type Wanted } from './model.js';
import { inBatches, Reporter } from './reporter.js';
import { rivalry } from './rival.js';
import { type ConfigSecret, secretNamed } from './secret.js';

export interface OsConfigOptions {
  readonly context: AgentContext;
  readonly client: KubeClient;
  readonly nodeName: string;
  /** Its owner runs it, and calls `nodeChanged` for each change. */
  readonly nodes: Pick<Informer<OwnNode>, 'store' | 'health'>;
  readonly secretName: string;
  readonly ownUnit: string;
  /** For the Node's label, where the config gives no version. */
  readonly kubernetesVersion?: string;
  readonly verifyIntervalMs: number;
  /** Our own unit has changed. Nothing more is applied, and the process must exit. */
  readonly onOwnRestart: () => void;
}

const key = 'os-config';
/** How often to look whether a watch has caught up. */
const pollMs = 200;

/** Chooses the config that the node should have, has it applied, and tells the Node. */
export class OsConfigController implements Service {
  readonly #options: OsConfigOptions;
  readonly #stop = new AbortController();
  readonly #host: Host;
  readonly #keeper: Keeper;
  readonly #events: EventRecorder;
  readonly #reporter: Reporter;
  readonly #secrets: Informer<ConfigSecret>;
  readonly #queue: KeyedQueue;
  /** What is wrong, as found by the pass that is running. */
  #faults: Notice[] = [];
  #secretPhase: Health['phase'] = 'filling';
  #waitingSinceMs: number | undefined;
  #nodeGist = '';
  #lastPreview = '';

  constructor(options: OsConfigOptions) {
    this.#options = options;
    const { context, client, secretName, ownUnit } = options;
    const { root, programs, clock, logger, dryRun } = context;
    const { signal } = this.#stop;
    const images = new RegistryImages(root, clock, signal);
    this.#host = { files: filesOf(root), systemd: systemdOf(root, programs, signal), images };
    this.#events = new EventRecorder({ client, clock, logger, maxAttempts: 10 });
    const events = dryRun ? undefined : this.#events;
    this.#reporter = new Reporter({ events, node: () => this.#node, clock, logger });
    this.#keeper = new Keeper({
      host: this.#host,
      ownUnit,
      onCommand: (notice) => this.#reporter.tell(notice),
      warn: (message) => this.#fault('OSCInvalid', message),
    });
    this.#queue = new KeyedQueue({
      concurrency: 1,
      clock,
      reconcile: () => this.#reconcile(),
      onError: (err) => logger.error({ err }, 'applying files and units failed'),
    });
    this.#secrets = new Informer({
      client,
      clock,
      collection: secretNamed(secretName),
      onChange: () => this.#queue.add(key),
      onHealth: ({ phase }) => {
        if (phase !== this.#secretPhase) this.#queue.add(key);
        this.#secretPhase = phase;
      },
    });
  }

  /** Throws a UsageError if Gardener's agent is at work. */
  async checkAlone(): Promise<void> {
    const refusal = await this.#rivalry();
    if (refusal !== undefined) throw new UsageError(refusal);
  }

  nodeChanged(): void {
    const node = this.#node;
    const gist = [
      node?.uid,
      node?.annotations[names.appliedChecksumAnnotation],
      node?.annotations[names.delayAnnotation],
      node?.labels[names.kubernetesVersionLabel],
      node?.labels[names.hostNameLabel],
    ].join('\n');
    if (gist !== this.#nodeGist) this.#queue.add(key);
    this.#nodeGist = gist;
  }

  start(): void {
    void this.#secrets.run(this.#stop.signal);
  }

  /** A pass may wait minutes for a unit, so it is cut short, and the journal lets the next process finish it. */
  async drain(): Promise<void> {
    this.#stop.abort();
    await this.#queue.close();
    await this.#events.flush();
  }

  stop(): void {
    this.#stop.abort();
    void this.#queue.close();
    void this.#events.close();
  }

  get #node(): OwnNode | undefined {
    return this.#options.nodes.store.get(this.#options.nodeName);
  }

  get #secret(): ConfigSecret | undefined {
    return this.#secrets.store.get(this.#secretKey);
  }

  get #secretKey(): string {
    return `${names.osConfigNamespace}/${this.#options.secretName}`;
  }

  async #reconcile(): Promise<Result> {
    const { nodes, verifyIntervalMs } = this.#options;
    if ([this.#secrets, nodes].some(({ health }) => health.phase === 'filling')) return { requeueAfterMs: pollMs };
    const text = this.#secret?.text;
    this.#faults = [];
    const result = await this.#pass().catch((error: unknown): Result => {
      this.#fault('OSCFailed', `cannot apply files and units: ${messageOf(error)}`);
      return { retry: true };
    });
    if (!this.#stop.signal.aborted) this.#reporter.warn(this.#faults, text?.state === 'read' ? sha256(text.value) : '');
    // Nothing tells us when the Node's watch recovers.
    const nodeDueMs = nodes.health.phase === 'current' ? Infinity : 5000;
    return { ...result, requeueAfterMs: Math.min(verifyIntervalMs, nodeDueMs, result.requeueAfterMs ?? Infinity) };
  }

  async #pass(): Promise<Result> {
    const { context, nodeName } = this.#options;
    const refusal = await this.#rivalry();
    if (refusal !== undefined) throw new Error(refusal);
    const label = this.#node?.labels[names.hostNameLabel];
    let journal = await this.#keeper.recall(label ?? nodeName);
    const hostName = label ?? journal.config?.hostName ?? nodeName;
    const offered = this.#offered(hostName);
    const waitMs = this.#waitFor(offered, journal);
    const text = waitMs === undefined ? (offered ?? journal.config?.text) : journal.config?.text;
    if (text === undefined) return { requeueAfterMs: waitMs };

    const config = { text, hostName };
    const reading = this.#keeper.read(config);
    if (reading.state === 'invalid') throw new Error(`the stored config is invalid: ${reading.causes.join('; ')}`);
    const wanted = reading.value;
    for (const batch of inBatches(wanted.unapplied)) this.#fault('OSCUnsupported', `not applied: ${batch}`);
    const isBlank = journal.config === undefined && journal.lastApplied === undefined;
    if (isBlank && this.#node?.annotations[names.appliedChecksumAnnotation] === sha256(text)) {
      journal = await this.#keeper.adopt(wanted, journal);
    }
    if (!context.dryRun) return { retry: !(await this.#apply(config, wanted, journal)), requeueAfterMs: waitMs };

    const lines = await this.#keeper.preview(wanted, journal);
    if (lines.length === 0) lines.push('files and units are as the config wants them');
    if (lines.join() !== this.#lastPreview) for (const line of lines) context.logger.info({ dryRun: true }, line);
    this.#lastPreview = lines.join();
    return {};
  }

  /** The Secret's config, if it is valid and we know enough to accept it. */
  #offered(hostName: string): string | undefined {
    const { health } = this.#secrets;
    const secret = `the Secret ${this.#secretKey}`;
    if (health.phase === 'failed') {
      const { kind, message } = health.error;
      const isLasting = kind === 'forbidden';
      this.#fault('OSCFailed', `cannot watch ${secret}: ${isLasting ? message : `the API server failed (${kind})`}`);
    }
    if (health.phase !== 'current' || this.#options.nodes.health.phase !== 'current') return undefined;
    const text = this.#secret?.text;
    if (text === undefined) {
      this.#fault('OSCMissing', `${secret} does not exist; files and units stay as they are`);
      return undefined;
    }
    const reading = text.state === 'read' ? this.#keeper.read({ text: text.value, hostName }) : text;
    if (reading.state === 'read') return text.state === 'read' ? text.value : undefined;
    for (const batch of inBatches(reading.causes).slice(0, 5))
      this.#fault('OSCInvalid', `${secret} is refused: ${batch}`);
    return undefined;
  }

  /** How much longer the Node's delay holds an update back, if it does. */
  #waitFor(offered: string | undefined, { config, lastApplied }: Journal): number | undefined {
    const { clock, logger, dryRun } = this.#options.context;
    if (offered === undefined) return undefined;
    const inForce = config === undefined ? lastApplied : sha256(config.text);
    const delay = this.#node?.annotations[names.delayAnnotation] ?? '0';
    const delayMs = parseDuration(delay);
    if (delayMs === undefined) {
      this.#fault('OSCInvalid', `the Node's ${names.delayAnnotation} is ignored; give a duration such as 30s`);
    }
    const sinceMs = this.#waitingSinceMs;
    const leftMs = (delayMs ?? 0) - (sinceMs === undefined ? 0 : clock.elapsedMs() - sinceMs);
    const waits = !dryRun && inForce !== undefined && inForce !== sha256(offered) && leftMs > 0;
    if (waits && sinceMs === undefined) logger.info(`the new config waits ${formatDuration(leftMs)}, as the Node asks`);
    this.#waitingSinceMs = waits ? (sinceMs ?? clock.elapsedMs()) : undefined;
    return waits ? leftMs : undefined;
  }

  /** Resolves to whether nothing failed. */
  async #apply(config: Config, wanted: Wanted, journal: Journal): Promise<boolean> {
    const { context, ownUnit, onOwnRestart } = this.#options;
    const checksum = sha256(config.text);
    const { changes, failures, ownRestartDue } = await this.#keeper.apply(config, wanted, journal);
    this.#faults.push(...failures);
    if (journal.lastApplied === checksum) {
      for (const batch of inBatches(changes)) this.#reporter.tell({ reason: 'OSCDriftRepaired', message: batch });
    } else for (const change of changes) context.logger.info(change);

    if (ownRestartDue) {
      context.logger.info(`${ownUnit} has changed; exiting, so that systemd starts the agent again`);
      this.#reporter.warn(this.#faults, checksum);
      this.#stop.abort();
      onOwnRestart();
    } else if (failures.length === 0) await this.#announce(checksum, wanted);
    return failures.length === 0;
  }

  /** The annotation comes last, so that a kill before it repeats the rest. */
  async #announce(checksum: string, wanted: Wanted): Promise<void> {
    const { client, nodeName, nodes } = this.#options;
    const node = this.#node;
    if (node === undefined || nodes.health.phase !== 'current') return;
    const version = wanted.kubernetesVersion ?? this.#options.kubernetesVersion;
    const labels = version === undefined ? {} : { [names.kubernetesVersionLabel]: version };
    const previous = node.annotations[names.appliedChecksumAnnotation];
    if (previous !== checksum) {
      for (const path of bootstrapPaths) await this.#host.files.remove(path);
      const message = `the operating system config ${checksum} has been applied`;
      this.#reporter.tell({ reason: 'OSCApplied', message }, node.resourceVersion);
    } else if (version === undefined || node.labels[names.kubernetesVersionLabel] === version) return;

    const metadata = { uid: node.uid, labels, annotations: { [names.appliedChecksumAnnotation]: checksum } };
    const patched = await client.patch(nodeNamed(nodeName), { name: nodeName }, { metadata }, this.#stop.signal);
    if (patched !== undefined) nodes.store.written(patched);
  }

  async #rivalry(): Promise<string | undefined> {
    const { context, ownUnit } = this.#options;
    return rivalry(context.root, this.#host.systemd, ownUnit);
  }

  #fault(reason: string, message: string): void {
    this.#faults.push({ reason, message });
  }
}
