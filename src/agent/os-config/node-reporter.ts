import {
  appliedChecksumAnnotation,
  failedReasonAnnotation,
  kubernetesVersionLabel,
  updateResultLabel,
} from '../../api/os-config.js';
import { EventRecorder } from '../../kube/events.js';
import type { AgentContext } from '../context.js';
import { bootstrapPaths } from './model.js';

/** Tells the log, and the Node once there is one. */
export class NodeReporter {
  readonly events: EventRecorder;
  readonly #context: AgentContext;
  /** What is wrong in this pass: the reason for each message. */
  readonly #faults = new Map<string, string>();
  #told = new Map<string, 'logged' | 'recorded'>();

  constructor(context: AgentContext) {
    this.#context = context;
    this.events = new EventRecorder({ ...context, maxAttempts: 10 });
  }

  /** Something happened. Repeats of one `identity` are one Event. */
  tell(reason: string, message: string, identity: string = this.#context.clock.date().toISOString()): void {
    this.#context.logger.info({ reason }, message);
    this.#record('Normal', reason, message, identity);
  }

  warn(reason: string, message: string): void {
    this.#faults.set(message, reason);
  }

  /** Tells the pass's warnings about this version of the config. Each is told once while it lasts. */
  endPass(version: string): void {
    const before = this.#told;
    this.#told = new Map();
    for (const [message, reason] of this.#faults) {
      const key = `${version}\n${message}`;
      if (!before.has(key)) this.#context.logger.warn({ reason }, message);
      const isRecorded = before.get(key) === 'recorded' || this.#record('Warning', reason, message, version);
      this.#told.set(key, isRecorded ? 'recorded' : 'logged');
    }
    this.#faults.clear();
  }

  /** Ends the Node's bootstrap, and marks it. The annotation comes last, so that a kill before it repeats the rest. */
  async applied(checksum: string, version: string | undefined, signal: AbortSignal): Promise<void> {
    const { value: node, isCurrent } = this.#context.node;
    if (node === undefined || !isCurrent) return;
    if (node.annotations[appliedChecksumAnnotation] !== checksum) {
      for (const path of bootstrapPaths) await this.#context.root.remove(path);
      this.tell('OSCApplied', `the operating system config ${checksum} has been applied`, node.resourceVersion);
    } else if (version === undefined || node.labels[kubernetesVersionLabel] === version) return;

    const labels = version === undefined ? {} : { [kubernetesVersionLabel]: version };
    const metadata = { uid: node.uid, labels, annotations: { [appliedChecksumAnnotation]: checksum } };
    await this.#context.node.patch({ metadata }, undefined, signal);
  }

  /** Tells machine-controller-manager how an in-place update ended. With no `failure` it succeeded. */
  async updated(failure: string | undefined, signal: AbortSignal): Promise<void> {
    const node = this.#context.node.value;
    const result = failure === undefined ? 'successful' : 'failed';
    if (failure !== undefined) this.warn('OSCFailed', `the in-place update is not complete: ${failure}`);
    if (node === undefined) return;
    // A failure is not told twice, which could undo a label that the admin has just set.
    const told = node.labels[updateResultLabel];
    const isTold = failure === undefined ? told === result : told !== undefined;
    if (isTold && node.annotations[failedReasonAnnotation] === failure) return;
    const marks = {
      labels: { [updateResultLabel]: result },
      annotations: { [failedReasonAnnotation]: failure ?? null },
    };
    await this.#context.node.patch({ metadata: { uid: node.uid, ...marks } }, undefined, signal);
  }

  #record(type: 'Normal' | 'Warning', reason: string, message: string, identity: string): boolean {
    const node = this.#context.node.value;
    if (node === undefined || this.#context.dryRun) return false;
    const about = { apiVersion: 'v1', kind: 'Node', namespace: '', name: node.name, uid: node.uid };
    this.events.record({ about, reason, message, identity: `${identity}\n${message}` }, type);
    return true;
  }
}

/** As many items as an Event has room for, in each text. */
export function inBatches(items: readonly string[], maxLength = 800): string[] {
  const batches: string[] = [];
  for (const item of items) {
    const last = batches.at(-1);
    if (last === undefined || last.length + item.length > maxLength) batches.push(item);
    else batches[batches.length - 1] = `${last}; ${item}`;
  }
  return batches;
}
