import { EventEmitter } from 'node:events';
import isEqual from 'lodash/isEqual.js';
import max from 'lodash/max.js';
import partition from 'lodash/partition.js';
import sortBy from 'lodash/sortBy.js';
import xor from 'lodash/xor.js';
import type { AgentStatus } from '../../api/agent-install.js';
import type { Fleet } from '../../fleet/cluster.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { keyOf } from '../../kube/resource.js';
import { Batch } from '../../runtime/batch.js';
import type { Clock } from '../../runtime/clock.js';
import type { StatusRecords } from '../status/records.js';

export interface WaveMember {
  readonly key: string;
  readonly agent: AgentStatus;
  readonly isReachable: boolean;
}

export interface AgentWave {
  /** The clusters that may take the new version now. */
  readonly admitted: ReadonlySet<string>;
  /** The first cluster in which it has failed. */
  readonly stoppedBy?: string;
  /** While others wait, one cluster of the present wave that has yet to pass. */
  readonly awaited?: string;
}

/**
 * @reference clusters The waves of a new agent
 * A change of the image or of the manifests is a new version. One cluster gets it, then a tenth, then all, and each
 * wave waits until the last has passed. No cluster gets it while it fails in any. Clusters whose nodes are all well go
 * first, in order of name; one that cannot be reached is passed over until it can, unless it has the version on trial.
 * A paused cluster does not count. Shards need no leader for this, since each reads the same statuses.
 *
 * A cluster that has no agent gets the present version at once, even a stopped one. While a cluster waits for its wave,
 * changes to its agent's objects are not repaired, and its status names one cluster of the present wave that has yet to pass.
 */
export function agentWaveOf(members: readonly WaveMember[], version: string): AgentWave {
  const [current, behind] = partition(members, ({ agent }) => agent.version === version);
  const upgraded = current.filter(({ agent }) => agent.trial !== undefined);
  const [stoppedBy] = upgraded.flatMap(({ key, agent }) => (agent.trial === 'Failed' ? key : [])).toSorted();
  if (stoppedBy !== undefined) return { admitted: new Set(), stoppedBy };

  const passed = upgraded.filter(({ agent }) => agent.trial === 'Passed').length;
  const total = upgraded.length + behind.length;
  const size = [1, Math.ceil(total / 10)].find((one) => one > passed) ?? total;
  // One that the last version has harmed has least to lose, and shows whether this one mends that.
  const queue = sortBy(
    behind.filter(({ isReachable }) => isReachable),
    ({ agent }) => agent.trial !== 'Failed',
    ({ agent }) => !agent.isWell,
    'key',
  );
  const admitted = queue.slice(0, Math.max(0, size - upgraded.length));
  const unproven = [...admitted, ...upgraded.filter(({ agent }) => agent.trial !== 'Passed')];
  // Each change of it rewrites every waiting cluster's status. The last by name changes seldom, and ends as the one that is stuck.
  const awaited = queue.length > admitted.length ? max(unproven.map(({ key }) => key)) : undefined;
  return { admitted: new Set(admitted.map(({ key }) => key)), awaited };
}

export interface AgentWavesOptions {
  readonly clock: Clock;
  readonly informers: InformerGroup;
  readonly fleet: Fleet;
  readonly statuses: StatusRecords;
  readonly version: string;
}

const batchMs = 500;
const nobody: AgentWave = { admitted: new Set() };

/** Follows the whole fleet's stored statuses. It tells of each cluster whose place in the wave may have changed. */
export class AgentWaves extends EventEmitter<{ change: [clusterKey: string] }> {
  readonly #options: AgentWavesOptions;
  readonly #members = new Map<string, WaveMember>();
  readonly #batch: Batch<undefined>;
  #wave = nobody;

  constructor(options: AgentWavesOptions) {
    super();
    const { clock, informers, fleet, statuses } = options;
    this.#options = options;
    this.#batch = new Batch(clock, batchMs, () => this.#decide());
    statuses.on('change', (key) => this.#note(key));
    fleet.on('change', (namespace, name) => this.#note(keyOf({ namespace, name })));
    informers.on('health', () => this.#batch.add(undefined));
  }

  get wave(): AgentWave {
    return this.#wave;
  }

  close(): void {
    this.#batch.close();
  }

  #note(key: string): void {
    const { fleet, statuses } = this.#options;
    // The registration counts too, since the status of a shard that is down stays as it was.
    const settings = fleet.registered(key)?.settings;
    const takesPart = settings !== undefined && !settings.paused && !settings.refusesAgent;
    const { agent, state } = (takesPart ? statuses.get(key)?.head : undefined) ?? {};
    const member = agent && { key, agent, isReachable: state !== 'Unknown' };
    if (isEqual(member, this.#members.get(key))) return;
    if (member === undefined) this.#members.delete(key);
    else this.#members.set(key, member);
    this.#batch.add(undefined);
  }

  #decide(): void {
    const { informers, version } = this.#options;
    const [before, members] = [this.#wave, [...this.#members.values()]];
    // A status that we have not heard of may tell of a failure.
    const isSure = informers.isFilled && informers.isHealthy;
    this.#wave = isSure ? agentWaveOf(members, version) : { ...before, admitted: nobody.admitted };
    const affected =
      before.stoppedBy === this.#wave.stoppedBy && before.awaited === this.#wave.awaited
        ? xor([...before.admitted], [...this.#wave.admitted])
        : members.flatMap(({ key, agent }) => (agent.version === version ? [] : key));
    for (const key of affected) this.emit('change', key);
  }
}
