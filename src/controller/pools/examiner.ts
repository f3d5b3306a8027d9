import once from 'lodash/once.js';
import type { Override } from '../../api/profile.js';
import type { PoolContent } from '../../nodes/content.js';
import type { NamedStatus } from '../../nodes/counts.js';
import { hasFeature, type ProfileRecord, reportOf } from '../../nodes/records.js';
import {
  type Debounce,
  debounce,
  type NodeStatus,
  nodeStatusOf,
  pausedStatus,
  statusWithReason,
  whyPauseIsUnheeded,
} from '../../nodes/status.js';
import type { NodeWatch } from '../hosted/node-watch.js';
import type { NodeContent } from './changes.js';
import type { PoolLayers } from './idle.js';
import { idleOn } from './idle.js';
import { type NodeOverrides, overridesUnderEarlierAgent } from './overrides.js';
import type { Pools } from './pools.js';
import { type BootLook, bootLookOf } from './reboots.js';
import { healthOf, type RollCallEntry } from './roll-call.js';
import { asKey, UsageReader, type Usages } from './usage.js';

export interface Examined extends RollCallEntry, NamedStatus, NodeOverrides {
  /** Whether the hosted Tuned with its layers is what its source declares. */
  readonly hasLayers: boolean;
  readonly debounced?: Debounce;
  readonly content: NodeContent;
  readonly bootLook?: BootLook;
}

/** What one examination hands on to the next. */
export interface ExaminerMemory {
  readonly debounces: ReadonlyMap<string, Debounce>;
  readonly usages: Usages;
  /** The overrides that were worked out from the sources, by content and profile. */
  readonly foreseen: ReadonlyMap<string, readonly Override[]>;
}

/** A Profile may name any profile, and each takes time to load. */
const maxForeseen = 200;

/** Holds each node's Profile against the hosted Tuneds, at one moment. */
export class NodeExaminer {
  readonly #pools: Pools;
  readonly #watch: Pick<NodeWatch, 'profileOf'>;
  readonly #last: ExaminerMemory;
  readonly #nowMs: number;
  readonly #usage: UsageReader;
  readonly #foreseen = new Map<string, readonly Override[]>();

  constructor(pools: Pools, watch: Pick<NodeWatch, 'profileOf'>, last: ExaminerMemory, nowMs: number) {
    this.#pools = pools;
    this.#watch = watch;
    this.#last = last;
    this.#nowMs = nowMs;
    this.#usage = new UsageReader(last.usages);
  }

  get usages(): Usages {
    return this.#usage.known;
  }

  get foreseen(): ExaminerMemory['foreseen'] {
    return this.#foreseen;
  }

  examine(pool: string): Examined[] {
    const pools = this.#pools;
    const content = pools.contentOf(pool);
    const layers = pools.layersOf(pool);
    const hasLayers = pools.hasLayersArrived(pool);
    const wholes = pools.wholeTunedsOf(pool);
    const usageOn = this.#usage.in(wholes, content);
    const asked = { base: pools.adminsBaseOf(pool), keys: layers?.keys ?? [], tuneds: wholes?.whole.map(asKey) };
    const overridesOn = this.#overridesIn(
      pool,
      content,
      layers,
      once(() => hasLayers && pools.isDelivered(pool)),
    );
    return pools.nodesOf(pool).map((node): Examined => {
      const { name, isLeaving, resume } = node;
      const profile = this.#watch.profileOf(name);
      const pause = resume === undefined ? undefined : { resume, unheeded: whyPauseIsUnheeded(profile) };
      if (pause && !pause.unheeded)
        return { name, pool, status: pausedStatus, pause, idle: [], hasLayers, content: asked };
      const reported = nodeStatusOf(node, profile, content);
      // Trouble is real in any pool, and only good news is in doubt.
      const isInDoubt = pools.unplaced().has(node) && reported.state !== 'silent' && reported.state !== 'degraded';
      const found = isInDoubt ? statusWithReason('PoolUnknown') : reported;
      const { status: believed, debounced } = debounce(
        found,
        content.hash,
        this.#last.debounces.get(name),
        this.#nowMs,
      );
      const { runs, idle: idleTuneds, isTooOld } = usageOn(node, profile);
      const status = isTooOld && believed.state === 'current' ? statusWithReason('AgentTooOld') : believed;
      // A key that was not in effect on a node is not what took it down.
      const said = node.isReady ? status : nodeStatusOf({ ...node, isReady: true }, profile, content);
      const idle =
        hasLayers && profile && hasSpoken(said)
          ? [...(layers ? idleOn(layers, profile, said) : []), ...idleTuneds]
          : [];
      const bootLook = bootLookOf(pool, node, profile, said, content);
      const { failing: told, undone } = reportOf(profile) ?? {};
      const failing = told && asked.keys.map(({ key }) => key).filter((key) => told.includes(key));
      const overrides = profile && overridesOn(profile);
      return {
        name,
        pool,
        status,
        pause,
        overrides,
        idle,
        failing,
        undone,
        isLeaving,
        hasLayers,
        debounced,
        content: asked,
        runs,
        bootLook,
      };
    });
  }

  #overridesIn(
    pool: string,
    content: PoolContent,
    layers: PoolLayers | undefined,
    hasArrived: () => boolean,
  ): (profile: ProfileRecord) => readonly Override[] | undefined {
    return (profile) => {
      if (layers === undefined || hasFeature(profile, 'overrides')) return reportOf(profile)?.overrides;
      if (profile.evidence.by === 'operator') return layers.underNto(profile.selected).overrides;
      const id = `${content.hash} ${profile.selected}`;
      // The hash is of the hosted Tuneds, so it names the sources' text only once that has arrived.
      const found =
        this.#foreseen.get(id) ??
        this.#last.foreseen.get(id) ??
        (hasArrived() && this.#foreseen.size < maxForeseen
          ? overridesUnderEarlierAgent(this.#pools.tunedsOf(pool), profile.selected, layers.keys)
          : undefined);
      if (found !== undefined) this.#foreseen.set(id, found);
      return found;
    };
  }
}

export function hasSpoken(status: NodeStatus): boolean {
  return ['healthy', 'degraded'].includes(healthOf(status));
}
