import { EventEmitter } from 'node:events';
import type { KubeClient } from '../../kube/client.js';
import { type ConfigMapObject, ConfigMapWriter, labelledConfigMaps } from '../../kube/configmaps.js';
import type { Informer } from '../../kube/informer.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { type Collection, keyOf } from '../../kube/resource.js';
import { type Index, onLatest } from '../../kube/store.js';
import {
  configMapNameFor,
  type MachineConfig,
  machineConfigLabel,
  poolOfConfigMap,
  readMachineConfig,
} from './format.js';

interface MachineConfigObject extends ConfigMapObject, MachineConfig {
  readonly pool: string;
}

function machineConfigsIn(namespace: string | undefined): Collection<MachineConfigObject> {
  return labelledConfigMaps(namespace, `${machineConfigLabel}=true`, (configMap) => {
    const pool = poolOfConfigMap(configMap.name, configMap.labels);
    return pool === undefined ? undefined : { ...configMap, ...readMachineConfig(pool, configMap), pool };
  });
}

/** Every pool's MachineConfig in the management cluster, from one watch. It holds no ConfigMap of any other name. */
export class MachineConfigs extends EventEmitter<{ change: [namespace: string] }> {
  readonly informer: Informer<MachineConfigObject>;
  readonly byNamespace: Index<MachineConfigObject>;
  readonly writer: ConfigMapWriter<MachineConfigObject>;

  constructor(client: KubeClient, informers: InformerGroup, namespace: string | undefined) {
    super();
    this.informer = informers.add({
      collection: machineConfigsIn(namespace),
      onChange: onLatest((config) => this.emit('change', config.namespace)),
    });
    this.byNamespace = this.informer.store.index((config) => config.namespace);
    this.writer = new ConfigMapWriter(client, machineConfigsIn, this.informer.store);
  }

  get(namespace: string, pool: string): MachineConfigObject | undefined {
    return this.informer.store.get(keyOf({ namespace, name: configMapNameFor(pool) }));
  }
}
