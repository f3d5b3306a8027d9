import { EventEmitter } from 'node:events';
import memoize from 'lodash/memoize.js';
import type { Cluster, Fleet } from '../../fleet/cluster.js';
import { ConfigMapWriter } from '../../kube/configmaps.js';
import type { Informer } from '../../kube/informer.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { keyOf } from '../../kube/resource.js';
import { type Index, onLatest } from '../../kube/store.js';
import type { ControllerContext } from '../context.js';
import { configMapFor, configMapNameFor, machineConfigLabel } from './format.js';
import { NodePoolRoads } from './node-pools.js';
import { type MachineConfigObject, machineConfigsWith, type Road, type Roadblock } from './road.js';

const generatedIn = machineConfigsWith(machineConfigLabel);

/** Every pool's MachineConfig in the management cluster. It holds no ConfigMap of any other name. */
export class MachineConfigs extends EventEmitter<{ change: [namespace: string] }> {
  readonly #generated: Informer<MachineConfigObject>;
  readonly #byNamespace: Index<MachineConfigObject>;
  readonly #writer: ConfigMapWriter<MachineConfigObject>;
  readonly #roadsIn: (namespace: string | undefined) => NodePoolRoads;
  readonly #namespace: string | undefined;
  readonly #closing = new AbortController();

  constructor(context: ControllerContext, informers: InformerGroup, fleet: Fleet, namespace: string | undefined) {
    super();
    const onChange = (changed: string): void => void this.emit('change', changed);
    this.#generated = informers.add({
      collection: generatedIn(namespace),
      onChange: onLatest((config) => onChange(config.namespace)),
    });
    this.#byNamespace = this.#generated.store.index((config) => config.namespace);
    this.#writer = new ConfigMapWriter(context.management, generatedIn, this.#generated.store);
    this.#namespace = namespace;
    const { signal } = this.#closing;
    this.#roadsIn = memoize((within) => new NodePoolRoads({ context, fleet, namespace: within, signal, onChange }));
  }

  /** HyperShift finds a MachineConfig beside the sources by its labels, but only while NodeTuning is enabled. */
  roadOf(cluster: Cluster): Road | Roadblock {
    if (!cluster.lacksNodeTuning) return this.#besideSources(cluster);
    if (this.#namespace === undefined) return this.#roadsIn(undefined).of(cluster);
    // A controller for one namespace looks into only one more, so that a Role there is enough.
    const home = cluster.hostedCluster?.split('/')[0];
    return home ? this.#roadsIn(home).of(cluster) : 'no-node-pools';
  }

  close(): void {
    this.#closing.abort();
  }

  #besideSources({ namespace }: Cluster): Road {
    const informer = this.#generated;
    return {
      namespace,
      label: machineConfigLabel,
      writer: this.#writer,
      isKnown: () => informer.isKnown,
      pools: () => Array.from(this.#byNamespace.get(namespace), ({ pool }) => pool),
      get: (pool) => informer.store.get(keyOf({ namespace, name: configMapNameFor(pool) })),
      configMapFor,
    };
  }
}
