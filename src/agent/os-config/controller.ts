import { formatDuration, parseDuration } from '../../api/duration.js';
import * as names from '../../api/os-config.js';
import { filesOf } from '../../host/files.js';
import { systemdOf } from '../../host/systemd.js';
import { Informer } from '../../kube/informer.js';
import type { Service } from '../../kube/leadership.js';
import { messageOf, UsageError } from '../../runtime/errors.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import { OsConfigApplier, type OsHost } from './apply.js';
import { desiredStateOf } from './desired.js';
import { RegistryImages } from './image/images.js';
import { type AcceptedConfig, type Journal, JournalFile } from './journal.js';
import { type DesiredState, type NodeEvent, type Reading, sha256 } from './model.js';
import { inBatches, NodeReporter, type NodeReporterOptions } from './node-reporter.js';
import { describePlan, inspectDisk, type OsConfigPlan, planOsConfig } from './plan.js';
import { type ConfigSecret, secretNamed } from './secret.js';
import { adoptApplied, gardenerConflict, withLastApplied } from './takeover.js';

export interface OsConfigOptions extends NodeReporterOptions {
  readonly secretName: string;
  readonly ownUnit: string;
  /** For the Node's label, where the config gives no version. */
  readonly kubernetesVersion?: string;
  readonly verifyIntervalMs: number;
  /** Our own unit has changed. Nothing more is applied, and the process must exit. */
  readonly onOwnRestart: () => void;
}

type Warn = (reason: string, message: string) => void;

const key = 'os-config';
/** How often to look whether a watch has caught up. */
const pollMs = 200;

/** Chooses the config that the node should have, has it applied, and tells the Node. */
export class OsConfigController implements Service {
  readonly #options: OsConfigOptions;
  readonly #stop = new AbortController();
  readonly #host: OsHost;
  readonly #reporter: NodeReporter;
  readonly #secrets: Informer<ConfigSecret>;
  readonly #queue: KeyedQueue;
  /** The config in force, and one that waits or is refused. */
  #readings: { readonly text: string; readonly hostName: string; readonly reading: Reading<DesiredState> }[] = [];
  #waitingSinceMs: number | undefined;
  #nodeDigest = '';
  #lastPreview = '';

  constructor(options: OsConfigOptions) {
    const { context, client, secretName } = options;
    const { root, programs, clock, logger } = context;
    const { signal } = this.#stop;
    const images = new RegistryImages(root, clock, signal);
    const onChange = (): void => this.#queue.add(key);
    this.#options = options;
    this.#host = { files: filesOf(root), systemd: systemdOf(root, programs, signal), images };
    this.#reporter = new NodeReporter(options);
    this.#secrets = new Informer({
      client,
      clock,
      collection: secretNamed(secretName),
      onChange,
      onTransition: onChange,
    });
    this.#queue = new KeyedQueue({
      concurrency: 1,
      clock,
      reconcile: () => this.#reconcile(),
      onError: (err) => logger.error({ err }, 'applying files and units failed'),
    });
  }

  /** Throws a UsageError if Gardener's agent is at work. */
  async checkAlone(): Promise<void> {
    const { context, ownUnit } = this.#options;
    const conflict = await gardenerConflict(context.root, this.#host.systemd, ownUnit);
    if (conflict !== undefined) throw new UsageError(conflict);
  }

  nodeChanged(): void {
    const { node } = this.#reporter;
    const digest = [
      node?.uid,
      node?.annotations[names.appliedChecksumAnnotation],
      node?.annotations[names.delayAnnotation],
      node?.labels[names.kubernetesVersionLabel],
      node?.labels[names.hostNameLabel],
    ].join('\n');
    if (digest !== this.#nodeDigest) this.#queue.add(key);
    this.#nodeDigest = digest;
  }

  start(): void {
    this.#secrets.start(this.#stop.signal);
  }

  /** Applying may wait minutes for a unit, so it is cut short, and the journal lets the next process finish it. */
  async drain(): Promise<void> {
    this.#stop.abort();
    await this.#queue.close();
    await this.#reporter.events.flush();
  }

  stop(): void {
    this.#stop.abort();
    void this.#queue.close();
    void this.#reporter.events.close();
  }

  async #reconcile(): Promise<Result> {
    const { context, nodes, ownUnit, verifyIntervalMs, onOwnRestart } = this.#options;
    if ([this.#secrets, nodes].some(({ health }) => health.phase === 'filling')) return { requeueAfterMs: pollMs };
    const [secret] = this.#secrets.store.values();
    const faults: NodeEvent[] = [];
    const warn: Warn = (reason, message) => faults.push({ reason, message });
    const { ownRestartDue, ...result } = await this.#sync(warn).catch((error: unknown) => {
      warn('OSCFailed', `cannot apply files and units: ${messageOf(error)}`);
      return { retry: true, requeueAfterMs: undefined, ownRestartDue: false };
    });
    if (!this.#stop.signal.aborted) this.#reporter.warn(faults, secret?.checksum ?? '');
    if (ownRestartDue) {
      context.logger.info(`${ownUnit} has changed; exiting, so that systemd starts the agent again`);
      this.#stop.abort();
      onOwnRestart();
    }
    // Nothing tells us when the Node's watch recovers.
    const nodeDueMs = nodes.health.phase === 'current' ? Infinity : 5000;
    return { ...result, requeueAfterMs: Math.min(verifyIntervalMs, nodeDueMs, result.requeueAfterMs ?? Infinity) };
  }

  async #sync(warn: Warn): Promise<Result & { readonly ownRestartDue?: boolean }> {
    const { context, nodeName, ownUnit, kubernetesVersion } = this.#options;
    const [host, reporter] = [this.#host, this.#reporter];

    // Observe: what the node has, and which config it should have.
    await this.checkAlone();
    const label = reporter.node?.labels[names.hostNameLabel];
    const journal = await JournalFile.open(host.files);
    const read = (text: string): Reading<DesiredState> => this.#read(text, label ?? nodeName);
    journal.current = await withLastApplied(journal.current, host.files, read, (why) => warn('OSCInvalid', why));
    const { config: inForce, lastApplied } = journal.current;
    const hostName = label ?? inForce?.hostName ?? nodeName;
    const offered = this.#offered(hostName, warn);
    const waitMs = offered && this.#delayOf(offered, journal.current, warn);
    const config = (waitMs === undefined && offered) || (inForce && { ...inForce, hostName });
    if (config === undefined) return { requeueAfterMs: waitMs };

    // Plan.
    const reading = this.#read(config.text, hostName);
    if (reading.state === 'invalid') throw new Error(`the stored config is invalid: ${reading.causes.join('; ')}`);
    const desired = reading.value;
    for (const batch of inBatches(desired.unapplied)) warn('OSCUnsupported', `not applied: ${batch}`);
    const isOnNode = reporter.node?.annotations[names.appliedChecksumAnnotation] === checksumOf(config);
    if (isOnNode && !inForce && !lastApplied)
      journal.current = await adoptApplied(desired, journal.current, host.files);
    const plan = planOsConfig(config, desired, await inspectDisk(desired, host.files), journal.current);
    if (context.dryRun) return this.#preview(plan);

    // Apply.
    const onCommand = (event: NodeEvent): void => reporter.tell(event);
    const applier = new OsConfigApplier({ host, journal, plan, ownUnit, onCommand });
    const { changes, failures, ownRestartDue } = await applier.run();

    // Report.
    for (const { reason, message } of failures) warn(reason, message);
    if (lastApplied !== sha256(config.text)) for (const change of changes) context.logger.info(change);
    else for (const message of inBatches(changes)) reporter.tell({ reason: 'OSCDriftRepaired', message });
    if (failures.length === 0 && !ownRestartDue) {
      const version = desired.kubernetesVersion ?? kubernetesVersion;
      await reporter.applied(checksumOf(config), version, host.files, this.#stop.signal);
    }
    return { retry: failures.length > 0, requeueAfterMs: waitMs, ownRestartDue };
  }

  /** The Secret's config, if it is valid and we know enough to accept it. */
  #offered(hostName: string, warn: Warn): AcceptedConfig | undefined {
    const { failure, isKnown, store } = this.#secrets;
    const what = `the Secret ${names.osConfigNamespace}/${this.#options.secretName}`;
    if (failure !== undefined) {
      const cause = failure.kind === 'forbidden' ? failure.message : `the API server failed (${failure.kind})`;
      warn('OSCFailed', `cannot watch ${what}: ${cause}`);
    }
    if (!isKnown || this.#options.nodes.health.phase !== 'current') return undefined;
    const [secret] = store.values();
    if (secret === undefined) {
      warn('OSCMissing', `${what} does not exist; files and units stay as they are`);
      return undefined;
    }
    const { text, checksum } = secret;
    const reading = text.state === 'read' ? this.#read(text.value, hostName) : text;
    if (reading.state === 'invalid') {
      for (const batch of inBatches(reading.causes).slice(0, 5)) warn('OSCInvalid', `${what} is refused: ${batch}`);
    }
    if (text.state === 'invalid' || reading.state === 'invalid') return undefined;
    return { text: text.value, hostName, ...(checksum === sha256(text.value) ? {} : { checksum }) };
  }

  /** How much longer the Node's delay holds an update back, if it does. */
  #delayOf(offered: AcceptedConfig, { config, lastApplied }: Journal, warn: Warn): number | undefined {
    const { clock, logger, dryRun } = this.#options.context;
    const inForce = config === undefined ? lastApplied : checksumOf(config);
    const delayMs = parseDuration(this.#reporter.node?.annotations[names.delayAnnotation] ?? '0');
    if (delayMs === undefined) {
      warn('OSCInvalid', `the Node's ${names.delayAnnotation} is ignored; give a duration such as 30s`);
    }
    const sinceMs = this.#waitingSinceMs;
    const leftMs = (delayMs ?? 0) - (sinceMs === undefined ? 0 : clock.elapsedMs() - sinceMs);
    const waits = !dryRun && inForce !== undefined && inForce !== checksumOf(offered) && leftMs > 0;
    if (waits && sinceMs === undefined) logger.info(`the new config waits ${formatDuration(leftMs)}, as the Node asks`);
    this.#waitingSinceMs = waits ? (sinceMs ?? clock.elapsedMs()) : undefined;
    return waits ? leftMs : undefined;
  }

  #read(text: string, hostName: string): Reading<DesiredState> {
    const known = this.#readings.find((it) => it.text === text && it.hostName === hostName);
    const entry = known ?? {
      text,
      hostName,
      reading: desiredStateOf(text, { hostName, ownUnit: this.#options.ownUnit }),
    };
    this.#readings = [entry, ...this.#readings.filter((other) => other !== entry)].slice(0, 2);
    return entry.reading;
  }

  async #preview(plan: OsConfigPlan): Promise<Result> {
    const { logger } = this.#options.context;
    const lines = await describePlan(plan, this.#host.systemd);
    if (lines.length === 0) lines.push('files and units are as the config wants them');
    if (lines.join() !== this.#lastPreview) for (const line of lines) logger.info({ dryRun: true }, line);
    this.#lastPreview = lines.join();
    return {};
  }
}

/** The checksum by which Gardener knows a config. */
function checksumOf({ text, checksum }: AcceptedConfig): string {
  return checksum ?? sha256(text);
}
