import { distance } from 'fastest-levenshtein';
import groupBy from 'lodash/groupBy.js';
import { nearest } from '../../text/nearest.js';
import type { Sysctl } from './catalogue/directory.js';
import { catalogue, findSysctl, splitInterfaceKey } from './lookup.js';

const maxKeyLength = 128;
/** As many as `nearest` forgives in a long word. */
const maxSlips = 3;

/** Last components that say nothing about which key was meant. */
const vagueLeaf = /^(\d+|debug|enabled|flush|info|input|lock|max|nr|status|tag|version|warnings)$/;

const bySquashedKey = indexBy((sysctl) => squash(sysctl.pattern));
const byLeaf = indexBy((sysctl) => fold(sysctl.leaf));
const byDirectory = indexBy(directoryOf);
const leaves = [...byLeaf.keys()].map((leaf) => ({ leaf, letters: lettersIn(leaf) }));

/** The known key that `key` is most likely a slip for. It never returns `key` itself. */
export function suggestSysctl(key: string): string | undefined {
  if (key.length > maxKeyLength) return undefined;
  const meant = withInterface(bySquashedKey.get(squash(key))?.[0] ?? byLastComponent(key), key);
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
  const closest = (name: string | undefined): Sysctl | undefined => closestIn(directory, byLeaf.get(name ?? '') ?? []);
  if (byLeaf.has(leaf)) return closest(leaf);

  const alike = similarLeaves(leaf);
  const neighbours = alike.filter((name) => byLeaf.get(name)?.some((sysctl) => directoryOf(sysctl) === directory));
  return (
    closest(nearest(leaf, neighbours)) ??
    byDirectory.get(directory)?.find((sysctl) => isPartOf(leaf, sysctl.leaf)) ??
    closest(nearest(leaf, alike))
  );
}

/** `keepalive_time` is part of `tcp_keepalive_time`, and `dirty_expire` of `dirty_expire_centisecs`. */
function isPartOf(part: string, leaf: string): boolean {
  return part.length >= 4 && (leaf.startsWith(`${part}_`) || leaf.endsWith(`_${part}`));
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

/** A cheap filter before edit distance: one slip brings at most one new letter, and loses at most one. */
function similarLeaves(leaf: string): string[] {
  const letters = lettersIn(leaf);
  const isNear = (other: number): boolean => hasFewBits(letters & ~other) && hasFewBits(other & ~letters);
  return leaves.filter((known) => isNear(known.letters)).map((known) => known.leaf);
}

/** The letters of a word, hashed into 32 bits. */
function lettersIn(word: string): number {
  return word.split('').reduce((bits, letter) => bits | (1 << letter.charCodeAt(0)), 0);
}

function hasFewBits(bits: number): boolean {
  let rest = bits;
  for (let cleared = 0; cleared < maxSlips; cleared++) rest &= rest - 1;
  return rest === 0;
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
