/**
 * Which nodes await a reboot. An agent says so of arguments that its kernel lacks, and of a deferred change. Only one
 * that writes the boot loader knows of arguments that should go, and the Node Tuning Operator knows of neither, so
 * there a node awaits one from when it asks for other arguments until its boot ID changes.
 */
import difference from 'lodash/difference.js';
import { shortDigest } from '../../api/content.js';
import { bareArguments } from '../../api/kernel-arguments.js';
import { bootLoaderFeature } from '../../api/profile.js';
import { deferral, idsIn, type NodeGroup } from '../../api/roll-call.js';
import type { PoolContent } from '../../nodes/content.js';
import { hasFeature, type NodeRecord, type ProfileRecord } from '../../nodes/records.js';
import type { NodeStatus } from '../../nodes/status.js';

export interface BootLook {
  /** With its pool, since a new node may speak before it has the label of the pool whose arguments it booted with. */
  readonly boot: string;
  /** The arguments that the node asks for. */
  readonly cmdline: string | undefined;
  /** Present if it says that it awaits a reboot. */
  readonly said?: 'arguments' | 'deferred';
  /** Which differences from the running kernel it would tell of. */
  readonly tells: 'all' | 'missing' | 'none';
}

export interface BootRecord extends Pick<NodeGroup, 'awaits' | 'quietSince'> {
  readonly boot: string;
  /** A fingerprint of each argument that it is taken to run. Absent until it has spoken in this boot. */
  readonly booted?: string;
  /** It awaits a reboot, and does not say so. */
  readonly isInferred?: boolean;
}

export function bootLookOf(
  pool: string,
  node: NodeRecord,
  profile: ProfileRecord | undefined,
  { state }: NodeStatus,
  content: PoolContent,
): BootLook | undefined {
  if (profile === undefined) return undefined;
  const { evidence } = profile;
  const isOurs = evidence.by === 'agent';
  // Our agent gives no arguments for content that it has deferred.
  const cause = isOurs && node.contentHash === content.hash ? 'arguments' : 'deferred';
  return {
    boot: `${pool} ${node.bootId ?? (isOurs ? evidence.bootId : undefined)}`,
    cmdline: node.cmdline,
    said: state === 'awaitingReboot' ? cause : undefined,
    tells: !isOurs ? 'none' : hasFeature(profile, bootLoaderFeature) ? 'all' : 'missing',
  };
}

/** From a node's group in the stored status, which stands in for a record from before this process. */
export function recallBoot(stored: NodeGroup | undefined, { boot }: BootLook): BootRecord | undefined {
  if (stored?.awaits === undefined) return undefined;
  const { awaits, quietSince, booted, boots = '' } = stored;
  return { awaits, quietSince, booted, boot: idsIn(boots).includes(fingerprintOf(boot)) ? boot : '' };
}

/** A node that goes quiet while it awaits a reboot is taken to be having it. */
export function traceBoot(look: BootLook, hasSpoken: boolean, last: BootRecord | undefined, now: Date): BootRecord {
  const { boot, cmdline, said, tells } = look;
  const asked = cmdline && bareArguments(cmdline).map(fingerprintOf).join(' ');
  const had = last?.boot === boot ? last.booted : undefined;
  const lacks = (some: string, others: string): boolean => difference(idsIn(others), idsIn(some)).length > 0;
  const isInferred =
    had !== undefined &&
    asked !== undefined &&
    tells !== 'all' &&
    (lacks(asked, had) || (tells === 'none' && lacks(had, asked)));
  const isPending = isInferred || said !== undefined;
  const booted = hasSpoken && !isPending ? asked : had;
  const awaited = said === 'deferred' ? deferral : isPending ? fingerprintOf(cmdline ?? '') : undefined;
  if (hasSpoken) return { boot, booted, isInferred, awaits: awaited };
  const awaits = awaited ?? last?.awaits;
  return { boot, booted, isInferred, awaits, quietSince: awaits && (last?.quietSince ?? now.toISOString()) };
}

/** For the roll call. */
export function traitsOfBoot({ isInferred, boot, booted, ...traits }: BootRecord): Partial<BootRecord> {
  return isInferred ? { ...traits, boot: fingerprintOf(boot), booted } : traits;
}

function fingerprintOf(text: string): string {
  return shortDigest(text, 8);
}
