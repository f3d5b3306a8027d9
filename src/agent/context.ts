import type { HostPrograms } from '../host/programs.js';
import type { HostRoot } from '../host/root.js';
import type { Clock } from '../runtime/clock.js';
import type { Logger } from '../runtime/logger.js';

/** Where the agent keeps what it must remember, on the host. */
export const stateFolder = '/var/lib/tunebridge';

/** What the parts of one agent share. */
export interface AgentContext {
  readonly root: HostRoot;
  readonly programs: HostPrograms;
  /** Nothing on the host may change, the agent's own state included. */
  readonly dryRun: boolean;
  readonly allowsProgramKeys: boolean;
  readonly clock: Clock;
  readonly logger: Logger;
}
