import { appliedChecksumAnnotation, kubernetesVersionLabel } from '../../api/os-config.js';
import type { HostFiles } from '../../host/files.js';
import type { KubeClient } from '../../kube/client.js';
import { EventRecorder } from '../../kube/events.js';
import type { Informer } from '../../kube/informer.js';
import type { AgentContext } from '../context.js';
import { nodeNamed, type OwnNode } from '../own-node.js';
import { bootstrapPaths, type NodeEvent } from './model.js';

export interface NodeReporterOptions {
  readonly context: AgentContext;
  readonly client: KubeClient;
  readonly nodeName: string;
  /** Its owner runs it, and calls the controller's `nodeChanged` for each change. */
  readonly nodes: Pick<Informer<OwnNode>, 'store' | 'health'>;
}

/** Tells the log, and the Node once there is one. */
export class NodeReporter {
  readonly events: EventRecorder;
  readonly #options: NodeReporterOptions;
  #warnings = new Map<string, 'logged' | 'recorded'>();

  constructor(options: NodeReporterOptions) {
    const { clock, logger } = options.context;
    this.#options = options;
    this.events = new EventRecorder({ client: options.client, clock, logger, maxAttempts: 10 });
  }

  get node(): OwnNode | undefined {
    return this.#options.nodes.store.get(this.#options.nodeName);
  }

  /** Something happened. Repeats of one `identity` are one Event. */
  tell(event: NodeEvent, identity: string = this.#options.context.clock.date().toISOString()): void {
    this.#options.context.logger.info({ reason: event.reason }, event.message);
    this.#record(event, 'Normal', identity);
  }

  /** All that is wrong now with this version of the config. Each fault is told once while it lasts. */
  warn(faults: readonly NodeEvent[], version: string): void {
    const before = this.#warnings;
    this.#warnings = new Map();
    for (const fault of faults) {
      const key = `${version}\n${fault.message}`;
      if (!before.has(key)) this.#options.context.logger.warn({ reason: fault.reason }, fault.message);
      const isRecorded = before.get(key) === 'recorded' || this.#record(fault, 'Warning', version);
      this.#warnings.set(key, isRecorded ? 'recorded' : 'logged');
    }
  }

  /** Ends the Node's bootstrap, and marks it. The annotation comes last, so that a kill before it repeats the rest. */
  async applied(checksum: string, version: string | undefined, files: HostFiles, signal: AbortSignal): Promise<void> {
    const { client, nodeName, nodes } = this.#options;
    const { node } = this;
    if (node === undefined || nodes.health.phase !== 'current') return;
    if (node.annotations[appliedChecksumAnnotation] !== checksum) {
      for (const path of bootstrapPaths) await files.remove(path);
      const message = `the operating system config ${checksum} has been applied`;
      this.tell({ reason: 'OSCApplied', message }, node.resourceVersion);
    } else if (version === undefined || node.labels[kubernetesVersionLabel] === version) return;

    const labels = version === undefined ? {} : { [kubernetesVersionLabel]: version };
    const metadata = { uid: node.uid, labels, annotations: { [appliedChecksumAnnotation]: checksum } };
    const patched = await client.patch(nodeNamed(nodeName), { name: nodeName }, { metadata }, signal);
    if (patched !== undefined) nodes.store.written(patched);
  }

  #record({ reason, message }: NodeEvent, type: 'Normal' | 'Warning', identity: string): boolean {
    const { node } = this;
    if (node === undefined || this.#options.context.dryRun) return false;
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
