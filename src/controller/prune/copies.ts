import PQueue from 'p-queue';
import * as z from 'zod';
import { savedKey } from '../../api/names.js';
import { parseSaved, pruneVersion, type SavedTuneds } from '../../api/prune.js';
import { isSameData } from '../../api/stored.js';
import { tunedApiVersion, tunedKind } from '../../api/tuned.js';
import type { Cluster } from '../../fleet/cluster.js';
import { savedConfigMap, savedNameFor, savedObjectsIn } from '../../fleet/prune-objects.js';
import { ConfigMapWriter } from '../../kube/configmaps.js';
import { asApiError } from '../../kube/errors.js';
import { list } from '../../kube/list.js';
import { keyOf, metadataSchema, resourceOf } from '../../kube/resource.js';
import { Store } from '../../kube/store.js';
import type { Change, PresentTuned } from '../../plan/model.js';
import { LazyMap } from '../../runtime/lazy-collections.js';
import type { ControllerContext } from '../context.js';
import type { HostedCluster } from '../hosted/cluster.js';

/**
 * @reference safeguards Saved copies
 * A Tuned that tunebridge did not write is saved before it is deleted or replaced. That includes one whose `managedFields`
 * show that somebody else has since written its spec, though drift is repaired first and saved straight after.
 *
 * A cluster may have 200 copies, and 768 KiB in all. When that is full, the delete is held: keep what
 * `tunebridge prune saved` prints, and delete the ConfigMap `tunebridge-saved-<cluster>`, which outlasts the registration.
 * An edit to a Tuned that has a pool's hash and label is never held for want of a copy.
 */

/** For each cluster. When it is reached nothing is dropped, or the cluster's owner could push a copy out. */
const maxCopies = 200;
const maxBytes = 768 * 1024;
const tooLarge = `it is larger than the ${maxBytes / 1024} KiB that a cluster's copies may take; copy it by hand`;
/** A pass starts no request after this long. */
const budgetMs = 20_000;

const wholeTuneds = resourceOf(
  tunedApiVersion,
  'tuneds',
  z.object({ metadata: metadataSchema, spec: z.unknown().optional() }),
  (one) => one,
);

/** Saves, in the management cluster, the Tuneds of one cluster that we are about to delete or replace and did not write. */
export class TunedCopies {
  readonly #cluster: Cluster;
  readonly #context: ControllerContext;
  readonly #hosted: HostedCluster;
  #turns: PQueue | undefined;
  /** The digest of the last saved edit, by name, so that a writer who keeps making the same one costs no requests. */
  readonly #savedEdits = new LazyMap<string, string>();

  constructor(cluster: Cluster, context: ControllerContext, hosted: HostedCluster) {
    this.#cluster = cluster;
    this.#context = context;
    this.#hosted = hosted;
  }

  /** Gives `true` for each that is saved, and why not for each that cannot be. One that has changed since is left out. */
  async save(tuneds: readonly PresentTuned[]): Promise<Map<PresentTuned, true | string>> {
    this.#turns ??= new PQueue({ concurrency: 1 });
    try {
      return await this.#turns.add(() => this.#save(tuneds));
    } catch (error) {
      const { kind, message } = asApiError(error);
      // Whoever runs `diff` may lack a permission that the controller has.
      const result = kind === 'forbidden' && this.#context.command === 'diff' ? true : message;
      return new Map(kind === 'conflict' ? [] : tuneds.map((tuned) => [tuned, result]));
    }
  }

  /** For changes that have been made. A copy that is there already is not made again. */
  async saveReplaced(changes: readonly Change[]): Promise<void> {
    const replaced = changes
      .flatMap((one) => (one.verb === 'update' && one.present.isHandWritten ? one.present : []))
      .filter(({ name, digest }) => this.#savedEdits.get(name) !== digest);
    if (replaced.length === 0) return;
    const results = await this.save(replaced);
    for (const tuned of replaced) {
      const why = results.get(tuned) ?? 'the copies were being changed by somebody else';
      const about = { cluster: keyOf(this.#cluster), tuned: tuned.name };
      if (why === true) this.#savedEdits.set(tuned.name, tuned.digest);
      else this.#context.logger.warn(about, `an edit by hand was undone, and is not saved: ${why}`);
    }
  }

  async #save(tuneds: readonly PresentTuned[]): Promise<Map<PresentTuned, true | string>> {
    const { management, clock, dryRun } = this.#context;
    const { namespace, name: cluster } = this.#cluster;
    const name = savedNameFor(cluster);
    const untilMs = clock.elapsedMs() + budgetMs;
    // Copies are large and seldom needed, so no cache holds them.
    const writer = new ConfigMapWriter(management, savedObjectsIn, new Store(() => {}));
    const stored = await writer.find(namespace, name);
    const saved = stored
      ? parseSaved(stored.data[savedKey])
      : ({ version: pruneVersion, cluster, copies: [] } as const);
    if (typeof saved === 'string') throw new Error(`the ConfigMap ${name} is in the way: ${saved}`);

    const copies = [...saved.copies];
    const full = `the ConfigMap ${namespace}/${name} is full; keep what "tunebridge prune saved --cluster ${namespace}/${cluster} -o yaml" prints, then delete that ConfigMap`;
    const results = new Map<PresentTuned, true | string>();
    let bytes = Buffer.byteLength(stored?.data[savedKey] ?? '');
    for (const present of tuneds) {
      const last = copies.findLast(({ tuned }) => tuned.metadata.name === present.name);
      if (copies.length >= maxCopies && last === undefined) results.set(present, full);
      const tuned = results.has(present) || clock.elapsedMs() > untilMs ? undefined : await this.#read(present);
      if (tuned === undefined) continue;
      const copy = { savedAt: clock.date().toISOString(), tuned };
      const size = Buffer.byteLength(JSON.stringify(copy));
      const isKnown = isSameData(last?.tuned, tuned);
      const fits = copies.length < maxCopies && bytes + size <= maxBytes;
      results.set(present, isKnown || fits || (size > maxBytes ? tooLarge : full));
      if (isKnown || !fits) continue;
      copies.push(copy);
      bytes += size;
    }
    if (!dryRun && copies.length > saved.copies.length)
      await writer.put(namespace, savedConfigMap({ ...saved, copies }, stored), stored);
    return results;
  }

  /** As `kubectl apply` takes it. */
  async #read(present: PresentTuned): Promise<SavedTuneds['copies'][number]['tuned'] | undefined> {
    const { namespace, name, labels, resourceVersion } = present;
    let { spec } = present;
    if (spec === undefined) {
      // A list spares the permission to get.
      const named = { resource: wholeTuneds, namespace, fieldSelector: `metadata.name=${name}` };
      const [found] = (await list(this.#hosted.client, named)).items;
      if (found?.metadata.resourceVersion !== resourceVersion) return undefined;
      spec = found.spec;
    }
    const { 'kubectl.kubernetes.io/last-applied-configuration': _, ...annotations } = present.annotations;
    return { apiVersion: tunedApiVersion, kind: tunedKind, metadata: { name, namespace, labels, annotations }, spec };
  }
}
