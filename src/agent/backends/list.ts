import type { Backend, EngineContext } from '../engine/backend.js';
import { BarriersBackend } from './barriers.js';
import { ConfigLineBackend } from './config-line.js';
import { EthtoolBackend } from './ethtool.js';
import { HdparmBackend } from './hdparm.js';
import { HeldDeviceBackend } from './held-device.js';
import { IrqBackend } from './irq.js';
import { KernelFileBackend } from './kernel-file.js';
import { ModulesBackend } from './modules.js';
import { ThreadsBackend } from './threads.js';
import { TimestampingBackend } from './timestamping.js';
import { UnitBackend } from './unit.js';

/** In the order of writing. Some keys exist only once their module is loaded, and a card's queues once it has its channels. */
export function builtInBackends(context: EngineContext): Backend[] {
  return [
    new ModulesBackend(context),
    new EthtoolBackend(context),
    new KernelFileBackend(context),
    new ConfigLineBackend(context),
    new UnitBackend(context),
    new IrqBackend(context),
    new ThreadsBackend(context),
    new HdparmBackend(context),
    new HeldDeviceBackend(context),
    new BarriersBackend(context),
    new TimestampingBackend(context),
  ];
}
