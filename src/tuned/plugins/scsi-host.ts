import { devicesIn, onEachDevice } from './on-node.js';
import { enumOf, fileWrite, type Plugin } from './plugin.js';

const policies = ['min_power', 'min_power_with_partial', 'med_power_with_dipm', 'medium_power', 'max_performance'];

export const scsiHost: Plugin = {
  type: 'scsi_host',
  devices: (node) => devicesIn(node, '/sys/bus/scsi/devices').filter(({ name }) => name.startsWith('host')),
  options: {
    alpm: onEachDevice(enumOf(...policies), (value, { name }) => [
      fileWrite(`/sys/class/scsi_host/${name}/link_power_management_policy`, value),
    ]),
  },
};
