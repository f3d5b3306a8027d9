import { distance } from 'fastest-levenshtein';
import groupBy from 'lodash/groupBy.js';
import once from 'lodash/once.js';
import { nearest } from '../../text/nearest.js';
import type { Sysctl } from './catalogue/directory.js';
import { catalogue, findSysctl, splitInterfaceKey } from './lookup.js';

const maxKeyLength = 128;
/** As many as `nearest` forgives in a long word. */
const maxSlips = 3;

/** Last components that say nothing about which key was meant. */
const vagueLeaf = /^(\d+|debug|enabled|flush|info|input|lock|max|nr|status|tag|version|warnings)$/;

// Most processes never meet a misspelt key, so these are built when one does.
const bySquashedKey = once(() => indexBy((sysctl) => squash(sysctl.pattern)));
const byLeaf = once(() => indexBy((sysctl) => fold(sysctl.leaf)));
const byDirectory = once(() => indexBy(directoryOf));
const leaves = once(() => [...byLeaf().keys()].map((leaf) => ({ leaf, pairs: letterPairs(leaf) })));

/** The known key that `key` is most likely a slip for. It never returns `key` itself. */
export function suggestSysctl(key: string): string | undefined {
  if (key.length > maxKeyLength) return undefined;
  const meant = withInterface(bySquashedKey().get(squash(key))?.[0] ?? byLastComponent(key), key);
  return meant === key ? undefined : meant;
}

/** `all` or `default`, for an interface name that is far more likely to be a slip for one of them. */
export function misspeltInterface(name: string): string | undefined {
  if (name === 'all' || name === 'default') return undefined;
  return /^al{1,3}$/i.test(name) ? 'all' : nearest(name, ['default']);
}

function byLastComponent(key: string): Sysctl | undefined {
  const parts = splitInterfaceKey(key);
  const dot = key.lastIndexOf('.');
  const directory = parts === undefined ? key.slice(0, Math.max(dot, 0)) : `${parts.table}.*`;
  const leaf = fold(key.slice(dot + 1));
  const closest = (name: string | undefined): Sysctl | undefined =>
    closestIn(directory, byLeaf().get(name ?? '') ?? []);
  if (byLeaf().has(leaf)) return closest(leaf);

  const alike = similarLeaves(leaf);
  const neighbours = alike.filter((name) =>
    byLeaf()
      .get(name)
      ?.some((sysctl) => directoryOf(sysctl) === directory),
  );
  return (
    closest(nearest(leaf, neighbours)) ??
    byDirectory()
      .get(directory)
      ?.find((sysctl) => isPartOf(leaf, sysctl.leaf)) ??
    closest(nearest(leaf, alike))
  );
}

/** `keepalive_time` is part of `tcp_keepalive_time`, and `dirty_expire` of `dirty_expire_centisecs`. */
function isPartOf(part: string, leaf: string): boolean {
  if (part.length < 4 || part.length >= leaf.length) return false;
  return (
    (leaf[part.length] === '_' && leaf.startsWith(part)) || (leaf.at(-part.length - 1) === '_' && leaf.endsWith(part))
  );
}

function closestIn(directory: string, candidates: readonly Sysctl[]): Sysctl | undefined {
  return candidates
    .map((sysctl) => ({ sysctl, slips: distance(directory, directoryOf(sysctl)) }))
    .filter(({ sysctl, slips }) => slips <= 2 || !vagueLeaf.test(sysctl.leaf))
    .toSorted((a, b) => a.slips - b.slips)[0]?.sysctl;
}

/** The keys that only `default` has are searched along with those of any interface. */
function directoryOf({ directory }: Sysctl): string {
  return directory.endsWith('.default') ? directory.replace('default', '*') : directory;
}

function withInterface(sysctl: Sysctl | undefined, key: string): string | undefined {
  if (sysctl === undefined || !sysctl.directory.endsWith('*')) return sysctl?.pattern;
  const components = key.split('.');
  const written = components.length >= 4 ? components.at(-2) : undefined;
  const named = written === undefined || isTableName(written) ? [] : [written];
  return [...named.map((name) => misspeltInterface(name) ?? name), 'all', 'default']
    .map((name) => sysctl.pattern.replace('*', () => name))
    .find((candidate) => findSysctl(candidate) !== undefined);
}

function isTableName(component: string): boolean {
  return /^(?:conf|neigh|ipv[46])/.test(component) || nearest(component, ['conf', 'neigh']) !== undefined;
}

/** A cheap filter before edit distance: one slip adds at most two pairs of letters, or three if it is a swap. */
function similarLeaves(leaf: string): string[] {
  const pairs = letterPairs(leaf);
  const maxNewPairs = leaf.length <= 8 ? 5 : 2 * maxSlips + 1;
  const hasFewNew = (a: LetterPairs, b: LetterPairs): boolean =>
    countBits(a.low & ~b.low) + countBits(a.high & ~b.high) <= maxNewPairs;
  return leaves()
    .filter(
      (known) =>
        Math.abs(known.leaf.length - leaf.length) <= maxSlips &&
        hasFewNew(pairs, known.pairs) &&
        hasFewNew(known.pairs, pairs),
    )
    .map((known) => known.leaf);
}

/** The pairs of adjacent letters in a word, hashed into 64 bits. */
type LetterPairs = Readonly<Record<'low' | 'high', number>>;

function letterPairs(word: string): LetterPairs {
  let low = 0;
  let high = 0;
  for (let at = 1; at < word.length; at += 1) {
    const bit = (word.charCodeAt(at - 1) * 11 + word.charCodeAt(at)) % 64;
    if (bit < 32) low |= 1 << bit;
    else high |= 1 << (bit - 32);
  }
  return { low, high };
}

function countBits(bits: number): number {
  let count = 0;
  for (let rest = bits; rest !== 0; rest &= rest - 1) count += 1;
  return count;
}

function fold(name: string): string {
  return name.toLowerCase().replaceAll('-', '_');
}

function squash(key: string): string {
  return key.toLowerCase().replace(/[._-]/g, '');
}

function indexBy(nameOf: (sysctl: Sysctl) => string): ReadonlyMap<string, readonly Sysctl[]> {
  return new Map(Object.entries(groupBy(catalogue, nameOf)));
}
