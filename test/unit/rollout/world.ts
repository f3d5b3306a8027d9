import { type FleetTuningStatus, fleetTuningSpecSchema } from '../../../src/api/fleet-tuning.js';
import type { NodeGroup } from '../../../src/api/roll-call.js';
import { type Holding, inForce, isSameContent, type LayerContent, type Trial } from '../../../src/rollout/ledger.js';
import { nextHolding } from '../../../src/rollout/next-holding.js';
import { planOf } from '../../../src/rollout/plan.js';
import { rolloutStatusOf } from '../../../src/rollout/status.js';
import { stepRollout } from '../../../src/rollout/step.js';
import type { RolloutCluster } from '../../../src/rollout/targets.js';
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
  reported: LayerContent | undefined;
  /** What its nodes had applied when the agent last spoke. */
  applied: LayerContent | undefined;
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

  observe(): RolloutCluster {
    const otherLayers: Layer[] = this.kind === 'overridden' ? [{ name: 'global', sysctls: { [KEY]: '99' } }] : [];
    return {
      key: this.key,
      labels: this.labels,
      namespaceLabels: {},
      holding: this.holding,
      otherLayers,
      writeError: this.kind === 'blocked' ? 'its quota is spent' : undefined,
      nodes: this.#nodes(),
    };
  }

  #nodes(): RolloutCluster['nodes'] {
    if (this.kind === 'unreachable') return 'it cannot be reached';
    if (!isSameContent(this.reported, inForce(this.holding))) return 'its status is old';
    const group = (health: NodeGroup['health'], ids = 'a', idle?: string[]): NodeGroup => ({
      pool: 'workers',
      health,
      ids,
      idle,
    });
    const isHurt = this.applied?.sysctls[KEY] === '1';
    return {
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
    const input = {
      tuning: this.#tuning(),
      controller: 'c',
      plan: planOf(fleetTuningSpecSchema.parse(this.#spec)),
      clusters: this.clusters.map((cluster) => cluster.observe()),
      nowMs: this.nowMs,
      awakeSinceMs: this.#awakeSinceMs,
    };
    const step = stepRollout(input);
    this.status = JSON.parse(JSON.stringify(rolloutStatusOf(input, step)));
    this.#grants = step?.grants ?? new Map();
  }

  #tuning() {
    return { name: 'baseline', uid: this.uid, generation: this.#generation, status: this.status };
  }

  write(cluster: SimCluster): void {
    if (cluster.kind === 'blocked') return;
    const grant = this.#grants.get(cluster.key);
    const holding = nextHolding(cluster.holding, { tuning: this.#tuning(), labels: cluster.observe(), grant });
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
