import type { KubeClient } from '../kube/client.js';
import type { HostContext } from './engine/backend.js';
import type { Metadata, WatchedObject } from './watched-object.js';

/** What the parts of a running agent share. */
export interface AgentContext extends HostContext {
  readonly client: KubeClient;
  /** The agent's own. `Agent` starts its watch. */
  readonly node: WatchedObject<Metadata>;
  /** That of the Tuneds and the Profile. */
  readonly namespace: string;
  readonly nodePoolLabel: string;
  readonly verifyIntervalMs: number;
  /** The key of the taint that is removed once the node is tuned. */
  readonly startupTaint?: string;
}
