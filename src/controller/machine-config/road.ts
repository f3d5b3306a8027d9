import {
  type ConfigMapContent,
  type ConfigMapObject,
  type ConfigMapWriter,
  labelledConfigMaps,
} from '../../kube/configmaps.js';
import type { Collection } from '../../kube/resource.js';
import type { Naming } from './decide.js';
import { type MachineConfig, poolOfConfigMap, readMachineConfig } from './format.js';

export interface MachineConfigObject extends ConfigMapObject, MachineConfig {
  readonly pool: string;
}

/** Where one cluster's MachineConfigs must lie to be read. Its functions answer from caches, as those are now. */
export interface Road {
  readonly namespace: string;
  /** Tells our ConfigMaps there from others'. */
  readonly label: string;
  readonly writer: ConfigMapWriter<MachineConfigObject>;
  isKnown(): boolean;
  /** Those that have a ConfigMap, or whose NodePool names one. */
  pools(): string[];
  get(pool: string): MachineConfigObject | undefined;
  configMapFor(pool: string, kernelArguments: readonly string[], tuneds: readonly string[]): ConfigMapContent;
  /** Absent where a ConfigMap is read without being named. */
  namingOf?(pool: string): Naming;
}

/** Why a cluster has no road, for now or for good. */
export type Roadblock = 'filling' | 'unwatched' | 'forbidden' | 'no-node-pools' | 'contested';

export function machineConfigsWith(label: string): (namespace: string | undefined) => Collection<MachineConfigObject> {
  return (namespace) =>
    labelledConfigMaps(namespace, `${label}=true`, (configMap) => {
      const pool = poolOfConfigMap(configMap.name, configMap.labels, label);
      return pool === undefined ? undefined : { ...configMap, ...readMachineConfig(pool, configMap), pool };
    });
}
