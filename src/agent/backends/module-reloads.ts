/** Whether a module that is loaded may be reloaded, and what to say of its options if not. */
import { basename } from 'node:path';
import type { HostRoot } from '../../host/root.js';
import { quote } from '../../text/findings.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { filesOfOptions } from '../../tuned/plugins/modules.js';
import { isRounded, meansTheSame } from '../engine/values.js';
import { isForNetworking, isLoaded } from './module-index.js';

interface WantedModule extends Assignment {
  readonly options: string | undefined;
  /** They have changed since it was loaded. */
  readonly isStale: boolean;
}

interface LeftLoaded {
  /** Absent if its options are in force all the same. */
  readonly fault: string | undefined;
  readonly fix: string;
}

/** How it stands, if it is loaded and must stay as it is. */
export async function ifLeftLoaded(module: WantedModule, root: HostRoot): Promise<LeftLoaded | undefined> {
  const { id, reload, isStale } = module;
  if (!isLoaded(id, root) || (reload && !(isStale && (await isForNetworking(id, root))))) return undefined;
  const wait = reload
    ? 'to reload it could cut the node off; reboot the node'
    : 'reboot the node, or put "+r" before them to reload it';
  const doubt = `it may be loaded from the initrd, or have been changed since; pass each as the kernel argument ${id}.OPTION`;
  return { fault: faultOf(module, root), fix: isStale ? wait : doubt };
}

/** A module need not show its parameters. What it shows counts for more than what we remember. */
function faultOf({ id, options, isStale }: WantedModule, root: HostRoot): string | undefined {
  if (options === undefined) return undefined;
  const files = filesOfOptions(id, options);
  const shown = files.flatMap(({ path, value }) => {
    const live = value === '' ? undefined : root.peek(path);
    // A word such as `auto` is shown as what it came to.
    const isResolved =
      /^[a-z]{4,}$/i.test(value) && !/^(?:true|false)$/i.test(value) && /^(?:[YN]|-?\d+)$/.test(live ?? '');
    return live === undefined || isResolved ? [] : { path, value, live };
  });
  // -1 may be shown as anything, so only a load since it was written speaks for it.
  const agrees = ({ path, value, live }: (typeof shown)[number]): boolean =>
    meansTheSame(value, live) || (!(isStale && value === '-1') && isRounded(path, value, live));
  const other = shown.find((one) => !agrees(one));
  if (other !== undefined)
    return `its options are not in force, and it has ${quote(`${basename(other.path)}=${other.live}`)}`;
  if (!isStale || shown.length === files.length) return undefined;
  return `${shown.length === 0 ? 'its options' : 'the options that it does not show'} are not in force`;
}
