import pick from 'lodash/pick.js';
import { excerpt } from '../../text/findings.js';
import type { DeviceFilter, Instance } from '../plugins/on-node.js';

/**
 * @reference profiles Devices
 * `devices=` is a list of globs, in which `!` excludes. `devices_udev_regex` takes its place, and is searched for in
 * the device's udev properties, as sorted lines of `KEY=value`.
 *
 * As in TuneD, a device belongs only to the first section of its type that matches it. Included sections come first,
 * and most stock profiles have a `[cpu]` and a `[disk]` that match all. So give your own section `priority=-1`. A
 * section that is left with no device gets a warning, and so does a name such as `/dev/sda`, `sda1`, `bond0` or `cpu2-5`.
 *
 * A filter that chooses what it seems to exclude, as `! sda` does, is an error. The devices of its section and of later
 * ones of its type stay as they are. TuneD tunes them.
 */

/** What can be said of a section's devices without a node. */
export interface DeviceShare {
  readonly instance: Instance;
  /** The sections of its type that choose before it. */
  readonly after: readonly string[];
  /** Why its devices cannot be told. */
  readonly doubt?: string;
  /** That is a mistake, and no node can tell either. */
  readonly isFaulty?: boolean;
  /** The section may not apply at all. */
  readonly isConditional?: boolean;
  /** Why it has no device on any node, and the fix. */
  readonly lack?: string;
}

/** A doubt holds for the sections after it too, which get what it leaves. */
export function shareAfter(earlier: readonly DeviceShare[], own: Omit<DeviceShare, 'after' | 'lack'>): DeviceShare {
  const filters = earlier.map(({ instance }) => pick(instance, 'names', 'udevRegex'));
  const doubtful = [...earlier, own].filter(({ doubt }) => doubt !== undefined);
  const taker = earlier.find((one) => !one.isConditional && !one.isFaulty && covers(one.instance, own.instance));
  return {
    ...own,
    instance: { ...own.instance, earlier: earlier.length === 0 ? undefined : filters },
    after: earlier.map(({ instance }) => instance.name),
    doubt: doubtful.at(-1)?.doubt,
    isFaulty: doubtful.some(({ isFaulty }) => isFaulty),
    lack:
      taker &&
      `[${excerpt(taker.instance.name)}] comes first, and takes every device of [${excerpt(own.instance.name)}]; give this section a lower priority than that one, such as priority=-1`,
  };
}

function covers(first: DeviceFilter, second: DeviceFilter): boolean {
  return choiceOf(first) === undefined || choiceOf(first) === choiceOf(second);
}

/** Absent for all devices. */
function choiceOf({ names = '*', udevRegex }: DeviceFilter): string | undefined {
  if (udevRegex !== undefined) return `devices whose udev properties match ${udevRegex}`;
  return /^\*?$/.test(names) ? undefined : `the devices ${names}`;
}

/** For people. Absent if the section simply has all. */
export function describeShare({ instance, after }: DeviceShare): string | undefined {
  if (after.length === 0) return choiceOf(instance);
  return `${choiceOf(instance) ?? 'all devices'}, except those of ${describeSections(after)}`;
}

export function describeSections(names: readonly string[]): string {
  return excerpt(names.map((name) => `[${name}]`).join(', '), 500);
}
