import groupBy from 'lodash/groupBy.js';
import minBy from 'lodash/minBy.js';
import sortBy from 'lodash/sortBy.js';
import uniqBy from 'lodash/uniqBy.js';
import { maxValuesBytes, type NodeSetting, type NodeValues, valuesVersion } from '../api/values.js';
import { excerpt, firstOf, quote } from '../text/findings.js';
import { authorAt, authorOf, describeContender, type Traced } from '../tuned/desired/rulings.js';
import type { Assignment } from '../tuned/desired/tuning.js';
import { isStrongest, type Ruling, settle } from '../tuned/layers/precedence.js';
import { addressKey } from '../tuned/plugins/plugin.js';
import type { Observation, PassReport } from './engine/backend.js';
import { namerAmong } from './engine/expand.js';

interface Findings {
  /** What the pass held the node to. */
  readonly assignments: readonly Assignment[];
  /** On what the Tuneds ask for, which a deferral may hold back. Empty if the profile does not resolve. */
  readonly rulings: readonly Ruling<Traced>[];
  readonly report: PassReport;
  /** Why a value that differs is not written, if that is on purpose. */
  readonly restraint: string | undefined;
}

type Outcome = Omit<NodeSetting, 'key'>;

const maxValueLength = 1024;
const maxWhyLength = 2000;
const maxBeaten = 10;
const appliesToNothing = 'this node has nothing that it applies to';
/** The kernel's own keys for its hashes. */
const secretFile = /\/(?:stable_secret|tcp_fastopen_key|netdev_rss_key)$/;

/** Each setting that a pass has managed or skipped. The same findings give the same list. */
export function settingsOf({ assignments, rulings, report, restraint }: Findings): NodeSetting[] {
  const said = new Map(Object.entries(groupBy(report.diagnostics, 'key')));
  const seen = new Map(Object.entries(groupBy(report.observations, 'key')));
  const compound = report.observations.filter(({ standsFor }) => standsFor !== undefined);
  const notes = notesOf(report);
  const nameOf = namerAmong(assignments);
  const asked = new Map(rulings.filter(isStrongest).map((ruling) => [addressKey(ruling.contender), ruling]));
  const losers = groupBy(
    rulings.filter(({ by }) => by !== undefined),
    ({ by, contender }) => addressKey(by ?? contender),
  );

  const outcomeOf = (key: string, excuse: string): Outcome => {
    const found = seen.get(key) ?? compound.filter(({ standsFor }) => standsFor?.includes(key));
    // Devices come and go under a glob, which must cost no write.
    const one = found.find(({ differs }) => differs) ?? minBy(found, ({ round = 0 }) => round);
    const remarks = [key, one?.key ?? key].flatMap((name) => said.get(name) ?? []);
    const error = remarks.find(({ severity }) => severity === 'error');
    const values = one && { ...valuesOf(one), matches: one.differs && found.length > 1 ? found.length : undefined };
    if (error !== undefined) return { state: 'failed', why: excerpt(error.message, maxWhyLength), ...values };
    if (report.qualifiers.has(key)) return { state: 'held' };
    const note = notes.get(key);
    if (one === undefined || (!one.differs && report.dormant.has(key)))
      return { state: 'skipped', why: excerpt(remarks[0]?.message ?? note ?? excuse, maxWhyLength) };
    return one.differs ? { state: 'differs', why: restraint, ...values } : { state: 'held', why: note, ...values };
  };

  const inForce = uniqBy(assignments.toReversed(), addressKey).map((assignment): NodeSetting => {
    const { key, backend, id, value, layer, isDefault } = assignment;
    const ruling = asked.get(addressKey(assignment));
    const isAsked = ruling !== undefined && ruling.contender.value === value;
    return {
      key,
      backend,
      id,
      ...outcomeOf(nameOf(assignment), excuseFor(assignment, ruling)),
      wanted: shortened(value),
      deferred: isAsked ? undefined : shortened(ruling?.contender.value),
      from: isAsked ? authorOf(ruling.contender) : layer === undefined ? undefined : { layer, isDefault },
      beat: isAsked ? beatenBy(ruling.contender, losers[addressKey(assignment)] ?? []) : undefined,
    };
  });
  const addresses = new Set(assignments.map(addressKey));
  const deferred = [...asked].flatMap(([address, { contender, fate }]): NodeSetting | [] => {
    if (addresses.has(address) || fate !== 'holds') return [];
    const { key, backend, id, value } = contender;
    const why = 'it is deferred until the node reboots';
    return { key, backend, id, state: 'skipped', why, deferred: shortened(value), from: authorOf(contender) };
  });
  const left = report.observations.flatMap((one): NodeSetting | [] => {
    if (!one.isLeftOver) return [];
    const why = `it has left the tuning, and is not restored: ${restraint}`;
    return { key: one.key, backend: one.backend, id: one.id, state: 'differs', why, ...valuesOf(one) };
  });
  const listed = [...inForce, ...deferred, ...left];
  const names = new Set([...listed, ...report.observations].map(({ key }) => key).concat(assignments.map(nameOf)));
  const refused = uniqBy(report.diagnostics, 'key').flatMap(({ key }) =>
    key === undefined || names.has(key) ? [] : { key: excerpt(key, maxValueLength), ...outcomeOf(key, '') },
  );
  return sortBy([...listed, ...refused], 'key', 'id');
}

/** By key, what is no fault and yet worth knowing: hardware that is missing, passed over or another key's, and rounded values. */
export function notesOf({ lacks, passedOver, overruled, observations }: PassReport): Map<string, string> {
  const notes = new Map(Array.from(lacks, ([key, what]) => [key, `${appliesToNothing}: it lacks ${what}`]));
  for (const { key } of observations) notes.delete(key);
  for (const { key, live, isRounded } of observations)
    if (isRounded) notes.set(key, `the kernel has rounded or restated it, and ${quote(live)} is in force`);
  for (const [key, { devices, what }] of passedOver)
    if (observations.some((one) => one.key === key))
      notes.set(key, `it is skipped for ${firstOf(devices)}: the hardware lacks ${what}`);
  for (const [key, { by, subject }] of overruled)
    notes.set(
      key,
      `${quote(by)} comes later, and decides the same setting${subject ? ` for ${excerpt(subject)}` : ''}`,
    );
  return notes;
}

function valuesOf({ id, live, original, since }: Observation): Pick<NodeSetting, 'live' | 'original' | 'since'> {
  return secretFile.test(id) ? { since } : { live: shortened(live), original: shortened(original), since };
}

/** Why an assignment was passed over without a word. */
function excuseFor({ isOptional, value, instance }: Assignment, ruling: Ruling<Traced> | undefined): string {
  if (ruling?.by !== undefined) return `${describeContender(ruling.by)} cancels it`;
  if (instance !== undefined && value !== undefined) return appliesToNothing;
  if (isOptional) return 'it is optional, and this kernel has no such key';
  return value ? 'a stronger key decides the same setting' : 'it has no value to write';
}

/** Strongest first. */
function beatenBy(winner: Traced, losers: readonly Ruling<Traced>[]): NodeSetting['beat'] {
  const beaten = [{ contender: winner, fate: 'holds' } as const, ...losers.toReversed()].flatMap((ruling) => {
    const { contender, fate } = ruling;
    const { key, backend, id } = contender;
    const replaced = (contender.from === 'profile' ? contender.setting.overrides : []).map(({ text, origin }) => {
      const agrees = id === winner.id && settle([{ backend, id, value: text }, winner])[0]?.fate === 'agrees';
      return { key, value: shortened(text), fate: agrees ? 'agrees' : 'overridden', from: authorAt(origin) } as const;
    });
    const own = fate === 'holds' ? [] : [{ key, value: shortened(contender.value), fate, from: authorOf(contender) }];
    return [...own, ...replaced.toReversed()];
  });
  return beaten.length === 0 ? undefined : beaten.slice(0, maxBeaten);
}

function shortened(value: string | undefined): string | undefined {
  return value !== undefined && value.length > maxValueLength ? `${value.slice(0, maxValueLength)}...` : value;
}

/**
 * @reference agent Limits of a Profile's values
 * [`tunebridge.dev/values`](formats.md#a-profiles-values) takes at most 48 KiB. Keys in trouble are kept first, and a
 * stock profile's last. It omits files and units, the node's own module options, and kernel secrets such as
 * `tcp_fastopen_key`. A live value that changes six times is left out until it rests for ten passes.
 *
 * After an upgrade from 0.1.0, the agent publishes it at the node's next change, pause or reboot. To have it now, run
 * `kubectl annotate profiles.tuned.openshift.io --all --overwrite tunebridge.dev/values=` in the target namespace.
 */
export function valuesThatFit(settings: readonly NodeSetting[], isPaused: boolean): NodeValues {
  const isStock = ({ from }: NodeSetting): boolean => from?.source !== undefined;
  // What surrounds the settings takes less than this.
  let bytes = 100;
  const kept = sortBy(settings, ({ state }) => state === 'held', isStock).filter((setting) => {
    bytes += Buffer.byteLength(JSON.stringify(setting)) + 1;
    return bytes <= maxValuesBytes;
  });
  return {
    version: valuesVersion,
    paused: isPaused || undefined,
    settings: sortBy(kept, 'key', 'id'),
    omitted: settings.length - kept.length || undefined,
  };
}
