import { type FleetTuningStatus, specSchema } from '../../../src/api/fleet-tuning.js';
import type { NodeGroup } from '../../../src/api/roll-call.js';
import { holdingFor } from '../../../src/rollout/holding.js';
import { type Content, type Holding, inForce, isSameContent, type Trial } from '../../../src/rollout/ledger.js';
import type { Sight, Site } from '../../../src/rollout/members.js';
import { planOf } from '../../../src/rollout/plan.js';
import { statusOf } from '../../../src/rollout/status.js';
import { step } from '../../../src/rollout/step.js';
import type { Layer } from '../../../src/tuned/layers/stack.js';

/** The key whose value "1" hurts the clusters that are `fragile` or `crashing`. */
export const KEY = 'vm.swappiness';

export type Kind =
  | 'sound'
  | 'fragile'
  | 'crashing'
  /** Its agent never reports anything new. */
  | 'mute'
  | 'unreachable'
  /** Its ledger cannot be written. */
  | 'blocked'
  | 'empty'
  | 'agentless'
  | 'broken-before'
  | 'skipping'
  | 'overridden';

export class SimCluster {
  holding: Holding | undefined;
  /** What its status is about. */
  reported: Content | undefined;
  /** What its nodes had applied when the agent last spoke. */
  applied: Content | undefined;
  labels: Record<string, string> = {};

  constructor(
    readonly key: string,
    public kind: Kind,
  ) {}

  get value(): string | undefined {
    return inForce(this.holding)?.sysctls[KEY];
  }

  report(): void {
    this.reported = inForce(this.holding);
    if (this.kind !== 'mute') this.applied = this.reported;
  }

  site(): Site {
    const otherLayers: Layer[] = this.kind === 'overridden' ? [{ name: 'global', sysctls: { [KEY]: '99' } }] : [];
    return {
      key: this.key,
      labels: this.labels,
      namespaceLabels: {},
      holding: this.holding,
      otherLayers,
      obstacle: this.kind === 'blocked' ? 'its quota is spent' : undefined,
      sight: this.#sight(),
    };
  }

  #sight(): Sight {
    if (this.kind === 'unreachable') return { state: 'unseen', why: 'it cannot be reached' };
    if (!isSameContent(this.reported, inForce(this.holding))) return { state: 'unseen', why: 'its status is old' };
    const group = (health: NodeGroup['health'], ids = 'a', idle?: string[]): NodeGroup => ({
      pool: 'workers',
      health,
      ids,
      idle,
    });
    const isHurt = this.applied?.sysctls[KEY] === '1';
    const nodes = {
      sound: [group('healthy'), group('degraded', 'old')],
      fragile: [group('healthy', 'b'), group(isHurt ? 'degraded' : 'healthy')],
      crashing: [group(isHurt ? 'notReady' : 'healthy')],
      mute: [group(isSameContent(this.applied, this.reported) ? 'healthy' : 'behind')],
      blocked: [group('healthy')],
      empty: [],
      agentless: [group('noProfile')],
      'broken-before': [group('degraded')],
      skipping: [group('healthy', 'a', [KEY])],
      overridden: [group('healthy')],
    }[this.kind];
    return { state: 'seen', nodes };
  }
}

/** A fleet, one FleetTuning and its controller. Only `status` and the clusters outlive a restart. */
export class World {
  readonly clusters: SimCluster[];
  status: FleetTuningStatus = {};
  nowMs = Date.UTC(2026, 0, 1);
  uid = 'first';
  /** Each cluster that was given something unproven, in order. */
  readonly given: string[] = [];
  #spec: Record<string, unknown> = {};
  #generation = 0;
  #awakeSinceMs = this.nowMs;
  #grants: ReadonlyMap<string, Trial> = new Map();

  constructor(kinds: readonly Kind[]) {
    this.clusters = kinds.map((kind, index) => new SimCluster(`ns/c${String(index).padStart(4, '0')}`, kind));
  }

  get phase(): string | undefined {
    return this.status.progress?.phase;
  }

  get values(): (string | undefined)[] {
    return this.clusters.map(({ value }) => value);
  }

  /** Such as `Ready=False/Soaking Reconciling=True/Soaking`. */
  get conditions(): string {
    return (this.status.conditions ?? []).map(({ type, status, reason }) => `${type}=${status}/${reason}`).join(' ');
  }

  edit(change: Record<string, unknown>): this {
    this.#spec = { ...this.#spec, ...change };
    this.#generation++;
    this.#grants = new Map();
    return this;
  }

  set(value: string, rollout: object = {}): this {
    return this.edit({
      sysctls: { [KEY]: value },
      rollout: { waves: [1, '50%', '100%'], soak: '1m', timeout: '5m', ...rollout },
    });
  }

  decide(): void {
    const plan = planOf(specSchema.parse(this.#spec));
    const { lastGood, previous, progress } = this.status;
    const sites = this.clusters.map((cluster) => cluster.site());
    const subject = { name: 'baseline', uid: this.uid, memory: { lastGood, previous, progress } };
    const next = step({
      ...subject,
      plan: Array.isArray(plan) ? undefined : plan,
      sites,
      nowMs: this.nowMs,
      awakeSinceMs: this.#awakeSinceMs,
    });
    const status = statusOf({
      name: 'baseline',
      generation: this.#generation,
      controller: 'c',
      plan,
      sites,
      step: next,
      stored: this.status,
      now: new Date(this.nowMs),
    });
    this.status = JSON.parse(JSON.stringify(status));
    this.#grants = next.grants;
  }

  write(cluster: SimCluster): void {
    if (cluster.kind === 'blocked') return;
    const holding = holdingFor(this.uid, this.status, cluster.site(), cluster.holding, this.#grants.get(cluster.key));
    if (holding?.trial !== undefined && holding.trial !== cluster.holding?.trial) this.given.push(cluster.key);
    cluster.holding = holding;
  }

  restart(downMs = 0): void {
    this.nowMs += downMs;
    this.#awakeSinceMs = this.nowMs;
    this.#grants = new Map();
  }

  /** Everybody does their part once, and ten seconds pass. */
  round(): void {
    this.decide();
    for (const cluster of this.clusters) this.write(cluster);
    for (const cluster of this.clusters) cluster.report();
    this.nowMs += 10_000;
  }

  until(condition: () => boolean): this {
    for (let rounds = 0; !condition(); rounds++) {
      if (rounds > 2000) throw new Error(`it never came to that: ${JSON.stringify(this.status)}`);
      this.round();
    }
    return this;
  }

  /** Runs until nothing is left to happen. */
  finish(): this {
    let calmRounds = 0;
    return this.until(() => {
      calmRounds = /Reconciling=True\/(?!Unproven)|RollingBack/.test(this.conditions) ? 0 : calmRounds + 1;
      return calmRounds > 4;
    });
  }
}
