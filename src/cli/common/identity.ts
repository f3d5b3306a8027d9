import { createHash } from 'node:crypto';
import { formatSelector } from '../../api/selector.js';
import { wholeFleet } from '../../controller/generator/rollouts.js';
import type { BridgeFlags } from './flags.js';

/** Names the Lease too. Processes that cover the same clusters get the same name, and so take turns. */
export function controllerName(flags: BridgeFlags, contextNamespace: string): string {
  const single =
    flags.hostedKubeconfig === undefined ? '' : `${flags.namespace ?? contextNamespace}/${flags.cluster ?? ''}`;
  const selectors = [flags.shardSelector, flags.namespaceSelector].map((selector = []) => formatSelector(selector));
  const scope = [single || (flags.namespace ?? ''), ...selectors];
  if (scope.every((part) => part === '')) return wholeFleet;
  return `tunebridge-${createHash('sha256').update(scope.join('\n')).digest('hex').slice(0, 10)}`;
}
