import intersection from 'lodash/intersection.js';
import { excerpt, quote } from '../text/findings.js';
import { typoFix } from '../text/nearest.js';
import type { Drop, Resolution } from '../tuned/loader/model.js';
import { addressKey, type Plugin } from '../tuned/plugins/plugin.js';
import { addressOf } from '../tuned/plugins/registry.js';
import { type CheckedPool, finding } from './model.js';

/** Each takes a pass over all the settings. */
const maxExplained = 20;

/** Finds the keys of a `drop=` that remove nothing in any of a pool's resolved profiles. */
export function checkDrops(resolutions: readonly Resolution[], { checked, plugins, add }: CheckedPool): void {
  const byLine = new Map<string, [Drop, Resolution]>();
  for (const resolution of resolutions) {
    for (const drop of resolution.drops.filter(({ origin }) => checked.has(origin.source))) {
      const line = JSON.stringify(drop.origin);
      // A profile that several include may drop what only some of them set, and a missing one may set anything.
      const idle = resolution.faults.length > 0 ? [] : intersection(drop.idle, (byLine.get(line)?.[0] ?? drop).idle);
      byLine.set(line, [{ ...drop, idle }, resolution]);
    }
  }
  const all = [...byLine.values()].flatMap(([drop, resolution]) => drop.idle.map((key) => ({ key, drop, resolution })));
  for (const { key, drop, resolution } of all.slice(0, maxExplained)) {
    const cause = `this drops nothing, since no included profile has ${quote(key)} in [${excerpt(drop.section)}]`;
    const message = `${cause}; ${fixFor(key, drop, resolution, plugins)}`;
    add(drop.origin.source, finding('NothingDropped', drop.origin.line, message));
  }
}

function fixFor(key: string, drop: Drop, { sections }: Resolution, plugins: readonly Plugin[]): string {
  if (/\s/.test(key)) return 'separate keys with commas';
  const placeOf = (type: string, name: string, value = ''): string => {
    const address = addressOf(type, name, value, plugins);
    return address === undefined ? name : addressKey(address);
  };
  const inherited = [...sections.values()].flatMap(({ name: section, type, settings }) =>
    [...settings].flatMap(([name, { origin, value }]) =>
      origin.profile === drop.origin.profile ? [] : { section, type, name, value },
    ),
  );
  const place = placeOf(sections.get(drop.section)?.type ?? drop.section, key);
  const same = inherited.find(({ type, name, value }) => name === key || placeOf(type, name, value) === place);
  if (same?.section === drop.section && same.name === key) return 'include this profile after the one that sets it';
  if (same !== undefined) return `write ${quote(`drop=${same.name}`)} in [${excerpt(same.section)}]`;
  const near = inherited.flatMap(({ section, name }) => (section === drop.section ? name : []));
  return typoFix(key, near, 'take it out of the list');
}
