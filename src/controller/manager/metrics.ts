import countBy from 'lodash/countBy.js';
import sum from 'lodash/sum.js';
import uniqBy from 'lodash/uniqBy.js';
import { Counter, collectDefaultMetrics, exponentialBuckets, Gauge, Histogram, Registry } from 'prom-client';
import { conditionOf } from '../../api/fleet-tuning.js';
import { identityOf } from '../../api/problem.js';
import { pruneHeldReason } from '../../api/prune.js';
import { clusterStates, nodeStates } from '../../api/status.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';
import { countsIn } from '../../nodes/counts.js';
import type { Change } from '../../plan/model.js';
import { lastingHolds } from '../../rollout/hold-reasons.js';
import type { QueueObserver } from '../../runtime/keyed-queue.js';
import type { Watchdog } from '../../runtime/watchdog.js';
import type { Telemetry } from '../context.js';
import type { Snapshot } from '../status/snapshots.js';
import type { Backlog } from './start-progress.js';

/**
 * @reference metrics Writing your own queries
 * No metric names a cluster. Only a leader serves clusters, so sum over replicas, but take the maximum of what every replica
 * counts. A cluster with no status yet is `Unknown`. The buckets of `tunebridge_edit_arrival_seconds` double from 1 ms to
 * 65.536 s, with one more edge at 30 s; use an edge as an alert's threshold.
 *
 * With shards, the chart repeats `TunebridgeDown` for each, on the label `shard` that its ServiceMonitor adds. With plain
 * Prometheus, add that label and copy the rule yourself.
 */

/** What is read when the metrics are scraped. */
export interface Scrape {
  /** One for each served cluster. Nothing is claimed for one that has had none yet. */
  readonly snapshots: readonly (Snapshot | undefined)[];
  /** In every shard. */
  readonly registered: number;
  readonly backlog: Backlog;
  readonly fleetTunings: readonly FleetTuningObject[];
  readonly managementIsHealthy: boolean;
  /** The Leases for which it is a candidate. */
  readonly elections: readonly { readonly name: string; readonly isLeader: boolean }[];
}

const controller = { controller: 'bridge' };
const queue = { ...controller, name: 'bridge' };
const verbs = ['create', 'update', 'delete'];
/** Prometheus interpolates inside a bucket, so an alert is exact only if its threshold is an edge. */
const alertThresholdsSeconds = [30];
const buckets = [...exponentialBuckets(0.001, 2, 17), ...alertThresholdsSeconds].toSorted((a, b) => a - b);
const rolloutStates = ['Stalled', 'Ready', 'Reconciling', 'Paused'] as const;

/** Its worst true condition. One that is paused has none, and one whose status is about an older spec is still to be looked at. */
function rolloutStateOf({ generation, status }: FleetTuningObject): (typeof rolloutStates)[number] {
  if (status?.observedGeneration !== generation) return 'Reconciling';
  return rolloutStates.find((state) => conditionOf(status, state)?.status === 'True') ?? 'Paused';
}

/** No metric has a label for the cluster, so their number does not grow with the fleet. Status tells clusters apart. */
export class Metrics implements Telemetry {
  readonly queue: QueueObserver;
  readonly #registry = new Registry();
  readonly #watchdog: Watchdog;
  readonly #writes = this.#counter('tunebridge_writes_total', 'Writes of Tuneds to hosted clusters.', 'verb', 'result');
  readonly #requests = this.#counter(
    'rest_client_requests_total',
    'Requests to API servers. The host is "management" or "hosted".',
    'code',
    'method',
    'host',
  );
  readonly #arrival = this.#histogram(
    'tunebridge_edit_arrival_seconds',
    'From hearing of an edit to its being written to a hosted cluster.',
  );

  constructor(watchdog: Watchdog) {
    this.#watchdog = watchdog;
    this.queue = this.#queueObserver();
    // Sampling the event loop every 10 ms, the default, would wake an idle process twice as often as a thousand clusters do.
    collectDefaultMetrics({ register: this.#registry, eventLoopMonitoringPrecision: 100 });
    for (const verb of verbs) for (const result of ['success', 'error']) this.#writes.inc({ verb, result }, 0);
  }

  wrote(verb: Change['verb'], result: 'success' | 'error'): void {
    this.#writes.inc({ verb, result });
  }

  arrived(latencyMs: number): void {
    this.#arrival.observe(latencyMs / 1000);
  }

  requested(host: 'management' | 'hosted', method: string, code: number | undefined): void {
    this.#requests.inc({ host, method, code: code ?? '<error>' });
  }

  async scrape(moment: Scrape): Promise<{ body: string; contentType: string }> {
    const registry = this.registryAt(moment);
    return { body: await registry.metrics(), contentType: registry.contentType };
  }

  /** Gauges tell of the moment, so each scrape makes them anew. */
  registryAt({ snapshots, registered, backlog, fleetTunings, managementIsHealthy, elections }: Scrape): Registry {
    const now = new Registry();
    const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
      new Gauge({ name, help, labelNames, registers: [now] });
    const byState = (
      name: string,
      help: string,
      states: readonly string[],
      counts: Readonly<Record<string, number>>,
    ): void => {
      const metric = gauge(name, help, 'state');
      for (const state of states) metric.set({ state }, counts[state] ?? 0);
    };
    const nodes = countsIn(snapshots.flatMap((snapshot) => snapshot?.pools ?? []));
    byState(
      'tunebridge_clusters',
      'Served clusters.',
      clusterStates,
      countBy(snapshots, (one) => one?.state ?? 'Unknown'),
    );
    gauge('tunebridge_registered_clusters', 'Clusters in every shard. Every replica counts them all.').set(registered);
    const waiting = gauge(
      'tunebridge_waiting_clusters',
      'Clusters that wait for their turn to start or reconnect.',
      'for',
    );
    for (const [step, count] of Object.entries(backlog)) waiting.set({ for: step }, count);
    byState('tunebridge_nodes', 'Nodes that can be seen, in pools that have sources.', nodeStates, nodes);
    byState(
      'tunebridge_fleet_tunings',
      'FleetTunings. Every replica counts them all.',
      rolloutStates,
      countBy(fleetTunings, rolloutStateOf),
    );
    const held = gauge(
      'tunebridge_rollouts_held',
      'FleetTunings whose wave waits for a cluster, an approval, a window or a check.',
      'reason',
    );
    const reasons = countBy(fleetTunings, ({ status = {} }) => conditionOf(status, 'Reconciling')?.reason);
    for (const reason of lastingHolds) held.set({ reason }, reasons[reason] ?? 0);
    const holding = snapshots.filter((one) => one?.problems.some(({ reason }) => reason === pruneHeldReason));
    gauge('tunebridge_prune_held_clusters', 'Clusters in which a loss of tuning awaits an approval.').set(
      holding.length,
    );
    const problems = gauge(
      'tunebridge_problems',
      'Present problems, counted for each cluster that has them.',
      'reason',
      'severity',
    );
    for (const { reason, severity } of snapshots.flatMap((one) => uniqBy(one?.problems, identityOf)))
      problems.inc({ reason, severity });
    gauge('tunebridge_management_up', 'Whether every watch on the management cluster works.').set(
      Number(managementIsHealthy),
    );
    const leader = gauge('leader_election_master_status', 'Whether this process holds the Lease.', 'name');
    for (const { name, isLeader } of elections) leader.set({ name }, Number(isLeader));

    const ages = this.#watchdog.agesMs().map((ageMs) => ageMs / 1000);
    const labels = Object.keys(queue);
    gauge('controller_runtime_active_workers', 'Passes that are running.', 'controller').set(controller, ages.length);
    gauge('workqueue_longest_running_processor_seconds', 'Age of the oldest running pass.', ...labels).set(
      queue,
      ages[0] ?? 0,
    );
    gauge('workqueue_unfinished_work_seconds', 'Sum of the ages of running passes.', ...labels).set(queue, sum(ages));
    return Registry.merge([now, this.#registry]);
  }

  #queueObserver(): QueueObserver {
    const labels = Object.keys(queue);
    const depth = this.#gauge('workqueue_depth', 'Pools that wait for a pass.', ...labels).labels(queue);
    const adds = this.#counter('workqueue_adds_total', 'Pools queued.', ...labels).labels(queue);
    const retries = this.#counter(
      'workqueue_retries_total',
      'Passes that were queued again after a back-off.',
      ...labels,
    ).labels(queue);
    const waited = this.#histogram(
      'workqueue_queue_duration_seconds',
      'How long a pool waits for its pass.',
      ...labels,
    ).labels(queue);
    const worked = this.#histogram('workqueue_work_duration_seconds', 'How long a pass takes.', ...labels).labels(
      queue,
    );
    const took = this.#histogram(
      'controller_runtime_reconcile_time_seconds',
      'How long a pass takes.',
      'controller',
    ).labels(controller);
    const errors = this.#counter(
      'controller_runtime_reconcile_errors_total',
      'Passes that failed.',
      'controller',
    ).labels(controller);
    const passes = this.#counter(
      'controller_runtime_reconcile_total',
      'Passes, each of which brings one pool of one cluster up to date.',
      'controller',
      'result',
    );
    for (const metric of [depth, adds, retries, errors]) metric.inc(0);
    for (const result of ['success', 'error', 'requeue_after']) passes.inc({ ...controller, result }, 0);
    return {
      queued: () => {
        depth.inc();
        adds.inc();
      },
      started: (waitedMs) => {
        depth.dec();
        waited.observe(waitedMs / 1000);
        const stopTimer = worked.startTimer();
        const finished = this.#watchdog.started();
        return ({ retry, requeueAfterMs }) => {
          finished();
          took.observe(Number(stopTimer()));
          passes.inc({
            ...controller,
            result: retry ? 'error' : requeueAfterMs === undefined ? 'success' : 'requeue_after',
          });
          if (retry) for (const counter of [errors, retries]) counter.inc();
        };
      },
    };
  }

  #counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.#registry] });
  }

  #gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name, help, labelNames, registers: [this.#registry] });
  }

  #histogram(name: string, help: string, ...labelNames: string[]): Histogram {
    return new Histogram({ name, help, labelNames, buckets, registers: [this.#registry] });
  }
}
