import { Budget } from '../../tuned/loader/budget.js';
import type { Provenance, Resolution } from '../../tuned/loader/model.js';
import { hostConditionOf } from '../../tuned/loader/resolve.js';
import { checkSysctlsTogether, zeroedBy } from '../../tuned/sysctl/cancelling.js';
import { sysctlAt } from '../../tuned/sysctl/conf.js';
import { overlay } from '../../tuning/layers.js';
import type { Assignment, Layers } from '../../tuning/model.js';
import type { AgentProfiles } from '../../tuning/profiles.js';
import { isFatal, judge, type NodeTuned, named } from '../../tuning/skip.js';
import { type BootKey, isZero, obstacleTo } from './lines.js';
import { NotKnown } from './pool-inputs.js';

/** The sysctls of a node on which one rule wins, or none. */
export interface NodeKeys {
  readonly keys: ReadonlyMap<string, BootKey>;
  /** What stays out of the block, and why. */
  readonly warnings: readonly string[];
}

/** What a profile comes to, as far as no node is needed to tell. */
export interface Foreseen {
  readonly assignments: readonly Assignment[];
  /** Why a key, as written, has no value. */
  readonly doubts: ReadonlyMap<string, string>;
  readonly warnings: readonly string[];
}

export const noProfile: Foreseen = { assignments: [], doubts: new Map(), warnings: [] };

export function foresee(
  profiles: AgentProfiles,
  profile: string,
  tuneds: readonly NodeTuned[],
  winner: NodeTuned | undefined,
): Foreseen {
  const budget = new Budget();
  const resolution = withoutGuesses(profiles.resolve(profile, budget));
  const { assignments, skips } = profiles.translate(profile, resolution);
  const fatal = judge(skips, tuneds, winner).find(isFatal);
  if (fatal !== undefined) throw new NotKnown(`the profile ${named(profile)} does not resolve: ${fatal.message}`);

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
function withoutGuesses(resolution: Resolution & Provenance): Resolution & Provenance {
  const sections = Array.from(resolution.sections, ([name, section]) => {
    const undecided = section.undecided ?? hostConditionOf(section) ?? section.controls.get('priority')?.unresolved;
    return [name, { ...section, undecided }] as const;
  });
  return { ...resolution, sections: new Map(sections) };
}

export function nodeKeysOf({ assignments, doubts, warnings: ofProfile }: Foreseen, layers: Layers): NodeKeys {
  const tuning = overlay({ profile: '', assignments, modules: [], remarks: [] }, layers);
  const last = new Map<string, Assignment>();
  for (const assignment of tuning.assignments) {
    const key = sysctlAt(assignment.path);
    if (key === undefined) continue;
    last.delete(key);
    last.set(key, assignment);
  }
  // A value that only a node knows cancels its rival all the same.
  const rivals = checkSysctlsTogether(Array.from(last, ([key, { value = 'unknown' }]) => ({ key, value })));
  for (const { cancelled } of rivals) last.delete(cancelled);

  const keys = new Map<string, BootKey>();
  const warnings = [...ofProfile, ...tuning.remarks.map(({ message }) => message)];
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
  return `${named(key)} is left to the agent: ${why}`;
}
