import type { KubeClient } from '../kube/client.js';
import type { HostContext } from './engine/backend.js';
import type { Metadata, WatchedObject } from './watched-object.js';

/** Where the agent keeps what it must remember, on the host. */
export const stateFolder = '/var/lib/tunebridge';

/** What the parts of a running agent share. */
export interface AgentContext extends HostContext {
  readonly client: KubeClient;
  /** The agent's own. `Agent` starts its watch. */
  readonly node: WatchedObject<Metadata>;
  /** That of the Tuneds and the Profile. */
  readonly namespace: string;
  readonly nodePoolLabel: string;
  readonly verifyIntervalMs: number;
}
