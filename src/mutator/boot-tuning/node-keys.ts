import type { AgentProfiles } from '../../tuned/desired/choose.js';
import { isFatal, type NodeTuned, withSeverities } from '../../tuned/desired/skips.js';
import { type Assignment, overlay, type TuningPart } from '../../tuned/desired/tuning.js';
import { hostConditionOf } from '../../tuned/loader/conditions.js';
import type { Resolution } from '../../tuned/loader/model.js';
import { quoteName } from '../../tuned/loader/text.js';
import { checkSysctlsTogether, zeroedBy } from '../../tuned/sysctl/cancelling.js';
import { sysctlAt } from '../../tuned/sysctl/conf.js';
import { type BootKey, isZero, obstacleTo } from './lines.js';
import { UnknownTuningError } from './pool-inputs.js';

/** The sysctls of a node on which one rule wins, or none. */
export interface NodeKeys {
  readonly keys: ReadonlyMap<string, BootKey>;
  /** What stays out of the block, and why. */
  readonly warnings: readonly string[];
}

/** What a profile comes to, as far as no node is needed to tell. */
export interface ProfileSysctls {
  readonly assignments: readonly Assignment[];
  /** Why a key, as written, has no value. */
  readonly doubts: ReadonlyMap<string, string>;
  readonly warnings: readonly string[];
}

export const noProfile: ProfileSysctls = { assignments: [], doubts: new Map(), warnings: [] };

export function profileSysctlsOf(
  profiles: AgentProfiles,
  profile: string,
  tuneds: readonly NodeTuned[],
  winner: NodeTuned | undefined,
): ProfileSysctls {
  const resolution = withoutGuesses(profiles.resolve(profile));
  const { assignments, skips } = profiles.read(profile, resolution);
  const fatal = withSeverities(skips, tuneds, winner).find(isFatal);
  if (fatal !== undefined)
    throw new UnknownTuningError(`the profile ${quoteName(profile)} does not resolve: ${fatal.message}`);

  const doubts = new Map<string, string>();
  for (const { settings, undecided } of resolution.sections.values()) {
    for (const [key, { unresolved = undecided }] of settings)
      if (unresolved !== undefined) doubts.set(key, leftToAgent(key, unresolved));
  }
  for (const { key, message } of skips) if (key !== undefined) doubts.set(key, message);
  const warnings = resolution.gaps.map((gap) => `any sysctls of ${gap} are left to the agent: only a node has it`);
  return { assignments, doubts, warnings };
}

/** Away from a node the resolver lets a section apply that only some nodes match. */
function withoutGuesses(resolution: Resolution): Resolution {
  const sections = Array.from(resolution.sections, ([name, section]) => {
    const undecided = section.undecided ?? hostConditionOf(section) ?? section.controls.get('priority')?.unresolved;
    return [name, { ...section, undecided }] as const;
  });
  return { ...resolution, sections: new Map(sections) };
}

export function nodeKeysOf({ assignments, doubts, warnings: ofProfile }: ProfileSysctls, layers: TuningPart): NodeKeys {
  const tuning = overlay({ assignments, diagnostics: [] }, layers);
  const last = new Map<string, Assignment>();
  for (const assignment of tuning.assignments) {
    const key = sysctlAt(assignment.id);
    if (key === undefined) continue;
    last.delete(key);
    last.set(key, assignment);
  }
  // A value that only a node knows cancels its rival all the same.
  const rivals = checkSysctlsTogether(Array.from(last, ([key, { value = 'unknown' }]) => ({ key, value })));
  for (const { cancelled } of rivals) last.delete(cancelled);

  const keys = new Map<string, BootKey>();
  const warnings = [...ofProfile, ...tuning.diagnostics.map(({ message }) => message)];
  for (const [key, { key: written, value: untrimmed, isOptional = false }] of last) {
    const value = untrimmed?.trim();
    const obstacle = value === undefined ? undefined : obstacleTo(key, value);
    if (value === undefined) warnings.push(doubts.get(written) ?? leftToAgent(key, 'only a node knows its value'));
    else if (obstacle !== undefined) warnings.push(leftToAgent(key, obstacle));
    else if (!isImplied(key, value, last)) keys.set(key, { key, value, isOptional });
  }
  return { keys, warnings };
}

/** A 0 that its partner brings about anyway. Written after that partner, it would fail or undo it. */
function isImplied(key: string, value: string, all: ReadonlyMap<string, Assignment>): boolean {
  const partner = all.get(zeroedBy(key) ?? '');
  return partner !== undefined && isZero(value) && !isZero(partner.value ?? '');
}

export function leftToAgent(key: string, why: string): string {
  return `${quoteName(key)} is left to the agent: ${why}`;
}
