import without from 'lodash/without.js';
import type { HostRoot } from '../../host/root.js';
import { messageOf } from '../../runtime/errors.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { kernelName, modulesBackend } from '../../tuned/plugins/modules.js';
import type { EngineContext } from '../engine/backend.js';
import { devicesDrivenBy, isForNetworking, isLoaded, readModuleIndex } from './module-index.js';
import { modprobeTimeoutMs } from './modules.js';

const bootFolders = ['/etc', '/run', '/usr/lib', '/lib'].map((parent) => `${parent}/modules-load.d`);

/**
 * Unloads the modules that only the tuning brought in, once it no longer names them. It comes after the keys are
 * restored, since a key can hold a module. Each gets one try, so that none vanishes long after the edit.
 */
export async function unloadUnnamed(assignments: readonly Assignment[], context: EngineContext): Promise<void> {
  const { root, programs, store, logger } = context;
  const named = assignments.flatMap(({ backend, id }) => (backend === modulesBackend ? id : []));
  for (const module of without(store.state.ownModules, ...named)) {
    try {
      const reliance = await relianceOn(module, root);
      if (reliance !== undefined) throw new Error(reliance);
      // Unlike `modprobe --remove`, this leaves the modules that it depends on.
      if (isLoaded(module, root)) await programs.run('rmmod', ['--', module], { timeoutMs: modprobeTimeoutMs });
      logger.info({ module }, 'unloaded a module');
    } catch (error) {
      logger.info({ module }, `a module stays loaded until a reboot: ${messageOf(error)}`);
    }
    await store.keep({ ownModules: without(store.state.ownModules, module) });
  }
}

/** The kernel refuses to unload a module that it counts as used. These are the uses that it does not count. */
async function relianceOn(module: string, root: HostRoot): Promise<string | undefined> {
  const file = (await readModuleIndex(root))?.files.get(module);
  if (file === undefined || !file.startsWith('kernel/')) return "it is not one of the kernel's own";
  if (await isForNetworking(module, root)) return 'the network may have come to rely on it';
  if ((await devicesDrivenBy(module, root)).length > 0) return 'it drives a device';
  for (const folder of bootFolders) {
    for (const name of await root.namesIn(folder)) {
      const words = (await root.readText(`${folder}/${name}`))?.match(/^[ \t]*[\w-]+/gm) ?? [];
      if (words.some((word) => kernelName(word.trim()) === module)) return `${folder}/${name} loads it too`;
    }
  }
  return undefined;
}
