import isEqual from 'lodash/isEqual.js';
import memoize from 'lodash/memoize.js';
import sortBy from 'lodash/sortBy.js';
import { meaningOf } from '../api/content.js';
import type { Finding } from '../api/problem.js';
import { hostedName } from '../source/hosted-name.js';
import { quote } from '../text/findings.js';
import { layersTunedName } from '../tuned/layers/stack.js';
import { builtInPlugins } from '../tuned/plugins/registry.js';
import {
  libraryOf,
  openShiftDefault,
  type PoolTuned,
  rulesOf,
  type TunedProfileFile,
} from '../tuned/selection/pool.js';
import { rivalriesOf } from '../tuned/selection/rivalry.js';
import { Findings } from './findings.js';
import { checkBesideLayers } from './layers.js';
import { type CheckedPool, finding, type Input, indexBy, nameOfInput, type Surroundings } from './model.js';
import { checkProfileText } from './profile-text.js';
import { checkResolved } from './resolution.js';
import { rootsOf } from './roots.js';
import { Workload } from './workload.js';

/** Inputs whose Tuneds reach the same nodes. */
export interface InputGroup {
  /** Absent for an input that is checked alone. */
  readonly pool: string | undefined;
  readonly inputs: readonly Input[];
  /** The inputs that get findings from this group. The others get theirs from a wider one. */
  readonly checked: readonly Input[];
}

/** What the controller asks about one group. Plain data, so that it can be sent to another thread. */
export interface Review {
  readonly group: InputGroup;
  readonly isOpenShift: boolean;
  /** A source of the pool cannot be read, and may define profiles that the others name. */
  readonly isPartial: boolean;
}

/**
 * The admins' Tuneds of a group that are shipped: of two with one name, the first by source name and then document order.
 * A FleetTuning's comes before any source's, but not to the Node Tuning Operator.
 */
export function tunedsOf(
  { pool, inputs, isNto }: Omit<InputGroup, 'checked'> & Pick<Surroundings, 'isNto'>,
  onDuplicate?: (loser: PoolTuned, winner: PoolTuned) => void,
): PoolTuned[] {
  const tuneds = new Map<string, PoolTuned>();
  for (const input of sortBy(inputs, ({ isFleetTuning }) => !isNto && !isFleetTuning, sourceNameOf)) {
    if (input.isGenerated) continue;
    for (const { name, spec, lines } of input.manifests) {
      // Without a pool there is no hash, and a stand-in for one keeps the order of names.
      const tuned = { name, spec, lines, source: input.id, hostedName: hostedName(name, pool ?? '') };
      const winner = tuneds.get(tuned.name);
      if (winner === undefined) tuneds.set(tuned.name, tuned);
      else onDuplicate?.(tuned, winner);
    }
  }
  return [...tuneds.values()];
}

/** A FleetTuning's Tuneds travel in a generated source, where of two FleetTunings the first by name wins. */
function sourceNameOf({ name, isFleetTuning }: Input): string {
  return isFleetTuning ? `${layersTunedName}-${name}` : name;
}

/**
 * The findings that the bridge reports for one group, by input. Notes are left out, as is what the
 * bridge learns in other ways: the reader's findings, duplicates, and what the hosted server refuses.
 */
export function review({ group, isOpenShift, isPartial }: Review): Map<string, Finding[]> {
  const findings = new Findings(group.checked, ['DuplicateTuned', ...(isPartial ? ['UnknownProfile'] : [])]);
  checkGroup(group, { defaultTuned: isOpenShift ? openShiftDefault : undefined }, findings);
  return new Map(
    [...findings.byInput()].map(([id, found]) => [id, found.filter(({ severity }) => severity !== 'note')]),
  );
}

interface GroupOptions {
  /** All the pools that the group stands for. */
  readonly names?: readonly string[];
  /** A later check needs every rule, and not only those that lead to an input that is checked. */
  readonly needsAllRules?: boolean;
  readonly workload?: Workload;
}

/** Checks the profiles and rules of one group, alone and together. */
export function checkGroup(
  group: InputGroup,
  surroundings: Surroundings,
  findings: Findings,
  { names = group.pool === undefined ? [] : [group.pool], needsAllRules, workload = new Workload() }: GroupOptions = {},
): CheckedPool {
  const inputs = new Map<string | undefined, Input>(group.inputs.map((input) => [input.id, input]));
  const meaningFor = memoize(({ spec }: PoolTuned) => meaningOf(spec));
  const checked: CheckedPool['checked'] = new Map(group.checked.map((input) => [input.id, input]));
  const add: CheckedPool['add'] = (input, found) => (checked.has(input) ? findings.add(input, found) : undefined);
  const nameOf = ({ name, source }: PoolTuned): string => {
    const input = inputs.get(source);
    return `the Tuned ${quote(name)}${input === undefined ? '' : ` in ${nameOfInput(input)}`}`;
  };
  const addDuplicate = (loser: PoolTuned, winner: PoolTuned): void => {
    const [losesFleet, winsFleet] = [loser, winner].map(({ source }) => inputs.get(source)?.isFleetTuning);
    // That is how a Tuned moves from a source into a FleetTuning.
    const isMoving = winsFleet && !losesFleet;
    const severity = isMoving || isEqual(meaningFor(loser), meaningFor(winner)) ? 'warning' : 'error';
    const fix = isMoving ? "once that FleetTuning is Ready, remove the source's" : 'rename or remove one';
    const message = `this Tuned is skipped, because ${nameOf(winner)} has its name and comes first; ${fix}`;
    add(loser.source, finding('DuplicateTuned', loser.lines?.name, message, severity));
    // The two may meet in no other group.
    if (checked.has(loser.source) || !(losesFleet || winsFleet)) return;
    const displaces = `this Tuned has the name of ${nameOf(loser)}, which is then skipped; ${fix}`;
    add(winner.source, finding('DuplicateTuned', winner.lines?.name, displaces, severity));
  };
  const addConflict = ({ name, tuned, line }: TunedProfileFile, other: TunedProfileFile): void => {
    const message = `the profile ${quote(name)} has one text in ${nameOf(tuned)} and another in ${nameOf(other.tuned)}, which stops the pool's tuning; rename one, or make them equal`;
    add(tuned.source, finding('ProfileConflict', line, message));
  };

  const { defaultTuned, plugins = builtInPlugins } = surroundings;
  const own = tunedsOf({ ...group, isNto: surroundings.isNto }, addDuplicate);
  const tuneds = defaultTuned ? [...own.filter(({ source }) => source !== defaultTuned.source), defaultTuned] : own;
  const profiles = tuneds.flatMap((tuned) => workload.profilesOf(tuned));
  for (const profile of profiles.filter((one) => checked.has(one.tuned.source) && workload.isFirstCheckOf(one)))
    for (const found of checkProfileText(profile, plugins)) add(profile.tuned.source, found);
  for (const [first, ...rest] of indexBy(profiles, ({ name }) => [name]).values()) {
    const rivals = rest.filter(({ text }) => text !== first.text);
    // Both sources hear of it, since either may be the one that is being edited.
    const elsewhere = rivals.find(({ tuned }) => tuned.source !== first.tuned.source);
    if (elsewhere !== undefined) addConflict(first, elsewhere);
    for (const rival of rivals) addConflict(rival, first);
  }

  const contents = { rules: rulesOf(tuneds), profiles, library: libraryOf(profiles, surroundings.stock, plugins) };
  const roots = rootsOf(contents, (source) => needsAllRules === true || checked.has(source), workload);
  const rivalries = rivalriesOf(contents.rules, roots.rules);
  const pool: CheckedPool = { ...surroundings, ...contents, names, tuneds, roots, rivalries, plugins, checked, add };
  checkBesideLayers(pool);
  checkResolved(pool);
  return pool;
}
