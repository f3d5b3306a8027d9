import { isDeepStrictEqual } from 'node:util';
import { type FleetTuningStatus, fleetTuningSpecSchema } from '../../../src/api/fleet-tuning.js';
import { type NodeGroup, otherTuneds } from '../../../src/api/roll-call.js';
import type { CheckFault, CheckRound } from '../../../src/rollout/checks.js';
import { historyOf } from '../../../src/rollout/history.js';
import { type Holding, inForce, isSameContent, type LayerContent, type Trial } from '../../../src/rollout/ledger.js';
import type { StageApproval } from '../../../src/rollout/model.js';
import { nextHolding } from '../../../src/rollout/next-holding.js';
import { planOf, type RolloutPlan } from '../../../src/rollout/plan.js';
import { rolloutStatusOf } from '../../../src/rollout/status.js';
import { stepRollout } from '../../../src/rollout/step.js';
import { type RolloutCluster, statusIsOld, TargetCache } from '../../../src/rollout/targets.js';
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
  /** Degraded before any rollout. Under NTO, or with an agent that does not name the failing keys. */
  | 'broken-before'
  /** The same, with an agent that does. The value "1" fails on the second. */
  | 'broken-telling'
  | 'broken-fragile'
  /** It is reachable for 20 s in every 40. */
  | 'flapping'
  /** Its nodes take the value "1", and its check then fires. */
  | 'slowed'
  | 'skipping'
  | 'overridden';

/** What may befall a cluster through no fault of a revision's. */
export type Mishap = 'typo' | 'scope-typo' | 'edit' | 'cordon' | 'drain' | 'scale-down';

export class SimCluster {
  holding: Holding | undefined;
  /** What its status is about. */
  reported: LayerContent | undefined;
  /** What its nodes had applied when the agent last spoke. */
  applied: LayerContent | undefined;
  labels: Record<string, string> = {};
  mishap: Mishap | undefined;
  /** Its check fires through no fault of a revision's. */
  isAlarmed = false;
  #reports = 0;

  constructor(
    readonly key: string,
    public kind: Kind,
  ) {}

  get value(): string | undefined {
    return inForce(this.holding)?.sysctls[KEY];
  }

  get checkFault(): CheckFault | undefined {
    const isFiring = this.isAlarmed || (this.kind === 'slowed' && this.applied?.sysctls[KEY] === '1');
    return isFiring
      ? { check: 'latency', kind: 'firing', detail: `p99{cluster="${this.key}"}`, value: '7' }
      : undefined;
  }

  report(): void {
    this.#reports++;
    this.reported = inForce(this.holding);
    if (this.kind !== 'mute') this.applied = this.reported;
  }

  observe(): RolloutCluster {
    const otherLayers: Layer[] = this.kind === 'overridden' ? [{ name: 'global', sysctls: { [KEY]: '99' } }] : [];
    const nodes = this.#nodes();
    return {
      key: this.key,
      labels: this.labels,
      namespaceLabels: {},
      holding: this.holding,
      otherLayers,
      orphans: [],
      idle: [],
      overrides: [],
      writeError: this.kind === 'blocked' ? 'its quota is spent' : undefined,
      nodes: typeof nodes === 'string' ? nodes : nodes.flatMap((group) => this.#afterMishap(group)),
      pools: typeof nodes === 'string' ? undefined : nodes.map(({ pool }) => pool),
    };
  }

  #afterMishap(group: NodeGroup): NodeGroup[] {
    if (this.mishap === 'cordon' && group.health === 'degraded')
      return [{ ...group, leaving: true, changed: ['fleettuning/baseline'] }];
    if (this.mishap === undefined || group.health !== 'healthy') return [group];
    const changes: Record<Mishap, Partial<NodeGroup>[]> = {
      typo: [{ health: 'degraded', changed: [otherTuneds] }],
      'scope-typo': [{ health: 'degraded', changed: ['global'], failing: ['vm.swapiness'] }],
      edit: [{ health: 'behind', changed: [otherTuneds] }],
      cordon: [{}],
      drain: [{ health: 'notReady', leaving: true }],
      'scale-down': [],
    };
    return changes[this.mishap].map((change) => ({ ...group, ...change }));
  }

  #nodes(): RolloutCluster['nodes'] {
    const isCutOff = this.kind === 'flapping' && this.#reports % 4 >= 2;
    if (this.kind === 'unreachable' || isCutOff) return 'it cannot be reached';
    if (!isSameContent(this.reported, inForce(this.holding))) return statusIsOld;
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
      'broken-telling': [{ ...group('degraded'), failing: [] }],
      'broken-fragile': [{ ...group('degraded'), failing: isHurt ? [KEY] : [] }],
      flapping: [group('healthy')],
      slowed: [group('healthy')],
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
  approvals: StageApproval[] = [];
  isPrometheusDown = false;
  /** When the last step asked to be called again. */
  dueAtMs: number | undefined;
  #written: Record<string, unknown> = {};
  #spec = fleetTuningSpecSchema.parse({});
  #plan: RolloutPlan | string = planOf(this.#spec);
  #asked: Omit<CheckRound, 'endedAtMs'> | undefined;
  #checked: CheckRound | undefined;
  #generation = 0;
  #awakeSinceMs = this.nowMs;
  readonly #targets = new TargetCache();
  #observed: RolloutCluster[] = [];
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

  /** That of `Ready`. */
  get message(): string | undefined {
    return this.status.conditions?.[0]?.message;
  }

  edit(change: Record<string, unknown>): this {
    this.#written = { ...this.#written, ...change };
    this.#spec = fleetTuningSpecSchema.parse(this.#written);
    this.#plan = planOf(this.#spec);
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
      plan: this.#plan,
      approvals: this.approvals,
      checked: this.#checked,
      clusters: this.#observe(),
      targets: this.#targets,
      nowMs: this.nowMs,
      awakeSinceMs: this.#awakeSinceMs,
    };
    const step = stepRollout(input);
    this.status = JSON.parse(JSON.stringify(rolloutStatusOf(input, step)));
    this.#grants = step?.grants ?? new Map();
    this.dueAtMs = step?.dueAtMs;
    if (step?.ask) this.#asked ??= this.#ask(step.ask);
  }

  /** As in the controller, a cluster that has not changed is the same object as before. */
  #observe(): RolloutCluster[] {
    const fresh = this.clusters.map((cluster) => cluster.observe());
    this.#observed = fresh.map((one, at) => (isDeepStrictEqual(this.#observed[at], one) ? this.#observed[at]! : one));
    return this.#observed;
  }

  #ask(keys: readonly string[]) {
    const down: CheckFault = { check: 'latency', kind: 'unanswered', detail: 'connect ECONNREFUSED' };
    const asked = this.clusters.filter(({ key }) => keys.includes(key));
    const clusters = new Map(asked.map((one) => [one.key, this.isPrometheusDown ? down : one.checkFault]));
    return { attempt: this.status.progress!.attempt, startedAtMs: this.nowMs, clusters };
  }

  /** The answers to the checks arrive. */
  answer(): void {
    if (this.#asked) this.#checked = { ...this.#asked, endedAtMs: this.nowMs };
    this.#asked = undefined;
  }

  /** Approves a stage for the latest revision that the status shows. */
  approve(stage: string, by = 'approver'): this {
    const last = historyOf(this.status).at(-1);
    if (last) this.approvals.push({ stage, by, number: last.number, revision: last.revision });
    return this;
  }

  #tuning() {
    return { name: 'baseline', uid: this.uid, generation: this.#generation, metadata: {}, status: this.status };
  }

  write(cluster: SimCluster): void {
    if (cluster.kind === 'blocked') return;
    const grant = this.#grants.get(cluster.key);
    const holding = nextHolding(cluster.holding, {
      tuning: this.#tuning(),
      cluster: cluster.key,
      labels: cluster.observe(),
      spec: this.#spec,
      grant,
    });
    const [before, after] = [cluster.holding?.trial, holding?.trial];
    if (after && !(before && isSameContent(before.content, after.content))) this.given.push(cluster.key);
    cluster.holding = holding;
  }

  restart(downMs = 0): void {
    this.nowMs += downMs;
    this.#awakeSinceMs = this.nowMs;
    this.#grants = new Map();
    this.#asked = undefined;
    this.#checked = undefined;
  }

  /** Everybody does their part once, and ten seconds pass. */
  round(): void {
    this.decide();
    for (const cluster of this.clusters) this.write(cluster);
    for (const cluster of this.clusters) cluster.report();
    this.answer();
    this.nowMs += 10_000;
  }

  rounds(count: number): this {
    for (let left = count; left > 0; left--) this.round();
    return this;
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
