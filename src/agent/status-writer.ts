import mapValues from 'lodash/mapValues.js';
import sortBy from 'lodash/sortBy.js';
import { z } from 'zod';
import { type Condition, conditionSchema } from '../api/conditions.js';
import { contentHashOf, depsOf, stampOf } from '../api/content.js';
import {
  bootIdAnnotation,
  cmdlineAnnotation,
  cmdlineDepsAnnotation,
  contentHashAnnotation,
  managedByLabel,
  reportAnnotation,
} from '../api/names.js';
import { type NodeReport, profileKind, reportVersion } from '../api/profile.js';
import { isSameData } from '../api/stored.js';
import { type StringMap, tunedApiVersion } from '../api/tuned.js';
import type { KubeClient } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { type Collection, keyOf, metadataSchema, parseReply, type Versioned } from '../kube/resource.js';
import type { Store } from '../kube/store.js';
import type { Result } from '../runtime/keyed-queue.js';
import { TokenBucket } from '../runtime/token-bucket.js';
import { poolTuneds } from '../tuned/layers/node.js';
import type { AgentContext } from './context.js';
import { nodeNamed, type OwnNode } from './own-node.js';
import { type AgentSnapshot, profileConditions } from './snapshot.js';

interface ProfileStatus {
  readonly tunedProfile?: string;
  readonly observedGeneration?: number;
  readonly conditions?: readonly Condition[];
}

export interface OwnProfile extends Versioned {
  readonly generation: number;
  readonly labels: StringMap;
  readonly annotations: StringMap;
  readonly ownerUid: string | undefined;
  readonly selected: string | undefined;
  /** The Node Tuning Operator's copy of the profiles, which goes stale once we have taken over. */
  readonly hasTexts: boolean;
  readonly status: ProfileStatus;
}

const profileSchema = z.object({
  metadata: metadataSchema.extend({
    generation: z.number(),
    ownerReferences: z.array(z.object({ uid: z.string() })).optional(),
  }),
  spec: z.object({ config: z.object({ tunedProfile: z.string() }), profile: z.unknown().optional() }).optional(),
  status: z
    .object({
      tunedProfile: z.string().optional(),
      observedGeneration: z.number().optional(),
      conditions: z.array(conditionSchema).optional(),
    })
    .default({}),
});

/** The Profile of the agent's Node, as a collection of one. */
export function profileNamed(namespace: string, name: string): Collection<OwnProfile> {
  const decode = (raw: unknown): OwnProfile => {
    const { metadata, spec, status } = parseReply(profileSchema, raw);
    const ownerUid = metadata.ownerReferences?.[0]?.uid;
    return {
      ...metadata,
      ownerUid,
      selected: spec?.config.tunedProfile,
      hasTexts: spec?.profile !== undefined,
      status,
    };
  };
  return {
    resource: { apiVersion: tunedApiVersion, plural: 'profiles', decode },
    namespace,
    fieldSelector: `metadata.name=${name}`,
  };
}

interface ProfileWriterOptions extends Pick<AgentContext, 'clock' | 'logger' | 'dryRun'> {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly nodes: Store<OwnNode>;
  readonly profiles: Store<OwnProfile>;
}

/** An `undefined` one must be absent. */
type Annotations = Readonly<Record<string, string | undefined>>;

/** For writes that only undo somebody else's, so that two writers cannot keep the server busy. */
const repairRate = { perSecond: 0.1, burst: 10 };

/** Keeps the Node's annotations and its Profile equal to a snapshot. It writes only what differs. */
export class ProfileWriter {
  readonly #options: ProfileWriterOptions;
  readonly #repairs: TokenBucket;
  #written: AgentSnapshot | undefined;
  #writes = 0;

  constructor(options: ProfileWriterOptions) {
    this.#options = options;
    this.#repairs = new TokenBucket(repairRate, options.clock);
  }

  async write(snapshot: AgentSnapshot): Promise<Result> {
    const node = this.#options.nodes.get(snapshot.inputs.node.name);
    if (node === undefined) return {};
    const isRepair = snapshot === this.#written;
    const restMs = isRepair ? this.#repairs.spend(0) : 0;
    if (restMs > 0) return { requeueAfterMs: restMs };

    const writesBefore = this.#writes;
    // A Node that cannot be annotated must not silence its Profile.
    await this.#annotateNode(node, snapshot).finally(() => this.#keepProfile(node, snapshot));
    this.#written = snapshot;
    if (isRepair && this.#writes > writesBefore && this.#repairs.spend(1) > 0) {
      this.#options.logger.warn(
        'something keeps rewriting this Profile or Node; stop any other tuning operator or agent',
      );
    }
    return {};
  }

  async #annotateNode(node: OwnNode, { inputs, cmdline }: AgentSnapshot): Promise<void> {
    const hash = contentHashOf(inputs.tuneds);
    const annotate = (wanted: Annotations): Promise<void> =>
      this.#annotate(nodeNamed(node.name), this.#options.nodes, node, wanted);
    if (cmdline !== undefined) {
      const deps = depsOf(poolTuneds(inputs.tuneds, inputs.pool));
      await annotate({ [cmdlineAnnotation]: cmdline, [cmdlineDepsAnnotation]: deps, [contentHashAnnotation]: hash });
    } else if (!this.#options.dryRun && node.annotations[contentHashAnnotation] === hash) {
      // The same Tuneds gave arguments before, as under other labels. Those must not pass for the present ones.
      await annotate({ [cmdlineDepsAnnotation]: undefined, [contentHashAnnotation]: undefined });
    }
  }

  /** The annotations come last, so that nobody takes an old status for that of new content. */
  async #keepProfile(node: OwnNode, snapshot: AgentSnapshot): Promise<void> {
    const { inputs, selected, idle, onlyLayersFail, bootId } = snapshot;
    const { client, namespace, profiles, clock, dryRun } = this.#options;
    const into = profileNamed(namespace, node.name);
    let profile = await this.#claim(into, node, selected);

    const status = {
      tunedProfile: snapshot.profile,
      observedGeneration: profile.generation,
      conditions: profileConditions(snapshot, profile.status.conditions ?? [], clock.date()),
    };
    if (!isSameData(status, profile.status)) {
      const patch = { metadata: { uid: profile.uid }, status };
      profile = await this.#wrote(profiles, client.patch(into, { name: node.name, subresource: 'status' }, patch));
    }

    const report: NodeReport = {
      version: reportVersion,
      tuneds: Object.fromEntries(sortBy(inputs.tuneds, 'name').map((tuned) => [tuned.name, stampOf(tuned)])),
      dryRun: dryRun || undefined,
      idle: idle.length === 0 ? undefined : idle,
      onlyLayersFail: onlyLayersFail || undefined,
    };
    await this.#annotate(into, profiles, profile, {
      [contentHashAnnotation]: contentHashOf(inputs.tuneds),
      [bootIdAnnotation]: bootId,
      [reportAnnotation]: JSON.stringify(report),
      [cmdlineDepsAnnotation]: undefined,
    });
  }

  /** Makes the Profile exist, as ours. Its owner lets Kubernetes collect it with the Node. */
  async #claim(into: Collection<OwnProfile>, { name, uid }: OwnNode, selected: string): Promise<OwnProfile> {
    const { client, namespace, profiles } = this.#options;
    const profile = profiles.get(keyOf({ namespace, name }));
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name, uid }];
    const metadata = { name, labels: { [managedByLabel]: 'tunebridge' }, ownerReferences };
    const config = { tunedProfile: selected };
    if (profile === undefined) {
      const object = { apiVersion: tunedApiVersion, kind: profileKind, metadata, spec: { config } };
      return this.#wrote(profiles, client.create(into, object));
    }
    const isOurs = profile.labels[managedByLabel] === 'tunebridge' && profile.ownerUid === uid && !profile.hasTexts;
    if (isOurs && profile.selected === selected) return profile;
    // A change of labels selects another profile under the same hash, which would vouch for the old status.
    const annotations = { [contentHashAnnotation]: null };
    return this.#wrote(
      profiles,
      client.patch(into, { name }, { metadata: { ...metadata, annotations }, spec: { config, profile: null } }),
    );
  }

  async #annotate<T extends Versioned & { readonly annotations: StringMap }>(
    into: Collection<T>,
    store: Store<T>,
    { name, uid, annotations }: T,
    wanted: Annotations,
  ): Promise<void> {
    if (Object.entries(wanted).every(([key, value]) => annotations[key] === value)) return;
    const metadata = { uid, annotations: mapValues(wanted, (value) => value ?? null) };
    await this.#wrote(store, this.#options.client.patch(into, { name }, { metadata }));
  }

  async #wrote<T extends Versioned>(store: Store<T>, request: Promise<T | undefined>): Promise<T> {
    const written = await request;
    if (written === undefined) throw new Error('the server answered a write with no object');
    this.#writes++;
    store.written(written);
    return written;
  }
}

/** Takes back all that an agent has reported, so that nothing goes on vouching for a node that is no longer tuned. */
export async function withdrawReports(client: KubeClient, namespace: string, name: string): Promise<void> {
  const profiles = profileNamed(namespace, name);
  const [found] = (await client.page(profiles, 1)).items;
  const profile = found === undefined ? undefined : profiles.resource.decode(found);
  if (profile?.labels[managedByLabel] !== 'tunebridge') return;
  const annotations = { [cmdlineAnnotation]: null, [cmdlineDepsAnnotation]: null, [contentHashAnnotation]: null };
  await unless('not-found', client.patch(nodeNamed(name), { name }, { metadata: { annotations } }));
  await unless('not-found', client.delete(profiles, profile));
}
