import difference from 'lodash/difference.js';
import groupBy from 'lodash/groupBy.js';
import partition from 'lodash/partition.js';
import uniq from 'lodash/uniq.js';
import uniqBy from 'lodash/uniqBy.js';
import type { Finding } from '../../api/problem.js';
import { quote } from '../../text/findings.js';
import { checkSysctl } from '../sysctl/check.js';
import { sysctlPath } from '../sysctl/conf.js';
import { quoteKey, sysctlFinding } from '../sysctl/findings.js';
import { catalogue, findSysctl, splitInterfaceKey } from '../sysctl/lookup.js';
import { keysResetBy, resets } from '../sysctl/order.js';
import { checkTogether, type KernelSetting } from '../sysctl/together.js';
import { hasWildcard, wildcardPattern } from '../wildcard.js';

/**
 * @reference layers Globs
 * A layer's key may have `*`, `?` and `[…]` after its first part, as in systemd's `sysctl.d`. Write `[!a]` for `[^a]`;
 * there are no braces and no classes such as `[:digit:]`. A key with a `-` and no value is an exclusion, such as
 * `-net.ipv4.conf.all.rp_filter`. In a FleetTuning, give it the value `""`.
 *
 * | When | Then |
 * |---|---|
 * | An interface appears later | It gets the value at the agent's next check |
 * | Any layer, or the profile, writes a key out | That beats every glob |
 * | Two globs match one key | The stronger layer's holds. In a scope that is the later line, and in a FleetTuning the later by name |
 * | A key is excluded | No layer's glob sets it. An exclusion may be a glob too. The kernel copies some keys, such as `forwarding`, from `all` to every interface, so for those exclude `all` as well |
 * | The node runs NTO, or the agent of 0.1.0 | The glob is not in effect, and `status` says so |
 */

const maxFindings = 3;

/**
 * Whether an entry of a layer keeps its key out of the globs. It has a `-` and no value, which for a key that may be
 * empty is an optional empty value instead.
 */
export function isExclusion(written: string, value: string): boolean {
  if (!written.startsWith('-') || value.trim() !== '') return false;
  const key = written.slice(1);
  return hasWildcard(key) || splitInterfaceKey(key) !== undefined || findSysctl(key)?.type.kind === 'integers';
}

/** An exclusion keeps its `-` as part of its key, so it contends with no value. */
export function excludedBy({ key }: { readonly key: string }): string | undefined {
  return key.startsWith('-') ? key.slice(1) : undefined;
}

/** Whether only an agent that knows globs can act on a layer's key. */
export function needsGlobs(one: { readonly key: string }): boolean {
  return hasWildcard(one.key) || excludedBy(one) !== undefined;
}

/** Stands for an interface, where a check needs a name. */
const anyInterface = 'eth0';
const knownPatterns = catalogue.map(({ pattern }) => pattern.split('.'));

/** The known keys that a glob matches. `all` and `default` are spelt out, and its own words stand for other interfaces. */
function keysBehind(glob: string): string[] {
  const parts = glob.split('.');
  const patterns = parts.map((part) => (hasWildcard(part) ? wildcardPattern(sysctlPath(part)) : undefined));
  const fits = (name: string, at: number): boolean => patterns[at]?.test(name) ?? name === parts[at];
  const keys = knownPatterns.flatMap((names) => {
    if (names.length !== parts.length || !names.every((name, at) => name === '*' || fits(name, at))) return [];
    const at = names.indexOf('*');
    if (at === -1) return names.join('.');
    const interfaces = [...['all', 'default'].filter((name) => fits(name, at)), parts[at] ?? ''];
    return interfaces.map((name) => names.with(at, name).join('.'));
  });
  return uniq(keys).filter((key) => findSysctl(withInterfaceNamed(key)) !== undefined);
}

function withInterfaceNamed(key: string): string {
  const parts = splitInterfaceKey(key);
  return parts && hasWildcard(parts.name) ? `${parts.table}.${anyInterface}.${parts.leaf}` : key;
}

/** One list of keys, in the order of writing, and what its globs come to. */
export class GlobbedSysctls {
  /** The keys that globs set, and then those that are written out. `written` is the key or glob that sets it. */
  readonly #settings: readonly (KernelSetting & { readonly written: string })[];
  readonly #byWritten: ReadonlyMap<string, readonly KernelSetting[]>;
  /** The keys that are excluded, and not written out. */
  readonly #spared: readonly string[];

  /** Keys are without their `-`. */
  constructor(settings: readonly KernelSetting[], exclusions: readonly string[]) {
    const [globs, plain] = partition(settings, ({ key }) => hasWildcard(key));
    const [excludedGlobs, excludedKeys] = partition(exclusions, hasWildcard);
    const writtenOut = plain.map(({ key }) => key);
    this.#spared = difference([...excludedKeys, ...excludedGlobs.flatMap(keysBehind)], writtenOut);
    const taken = new Set([...writtenOut, ...this.#spared]);
    const matched = globs.flatMap(({ key: written, value }) =>
      keysBehind(written).flatMap((key) => (taken.has(key) ? [] : { key, value, written })),
    );
    const holding = uniqBy(matched.toReversed(), 'key').toReversed();
    this.#settings = [...holding, ...plain.map((one) => ({ ...one, written: one.key }))];
    this.#byWritten = new Map(Object.entries(groupBy(holding, 'written')));
  }

  /** The known keys that a glob sets, where no exclusion, later glob or key that is written out takes them. */
  keysSetBy(glob: string): string[] {
    return this.#byWritten.get(glob)?.map(({ key }) => key) ?? [];
  }

  /** What `validate` finds in the keys that a glob sets. */
  checkGlob(glob: string, value: string | undefined): Finding[] {
    const parts = splitInterfaceKey(glob);
    if (keysBehind(glob).length === 0 && hasWildcard(withInterfaceNamed(glob)))
      return [sysctlFinding('UnknownSysctl', `${quote(glob)} matches no known sysctl; check its spelling`)];
    const keys = keysBehind(glob).length === 0 ? [glob] : this.keysSetBy(glob);
    const findings = keys.flatMap((key) => {
      const sample = withInterfaceNamed(key);
      const [own, named] = [parts ?? splitInterfaceKey(key), splitInterfaceKey(sample)];
      const asWritten = (text: string): string =>
        own && named ? text.replaceAll(`${named.table}.${named.name}.`, `${named.table}.${own.name}.`) : text;
      return checkSysctl(sample, value).map((one) => ({ ...one, message: asWritten(one.message) }));
    });
    return uniqBy(findings, 'reason')
      .toSorted((a, b) => Number(b.severity === 'error') - Number(a.severity === 'error'))
      .slice(0, maxFindings)
      .map((one) => ({ ...one, shared: one.shared && { ...one.shared, subject: glob } }));
  }

  /** What the keys do to each other, each on the key or glob that is the likeliest to be mended. */
  checkTogether(): (Finding & { readonly key: string })[] {
    const authors = new Map(this.#settings.map(({ key, written }) => [key, written]));
    const found = checkTogether(this.#settings).map(({ keys: [key = ''], finding }) => ({
      ...finding,
      key: authors.get(key) ?? key,
    }));
    const distinct = uniqBy(found, (one) => (hasWildcard(one.key) ? `${one.key} ${one.severity} ${one.reason}` : one));
    return [...distinct, ...this.#voidedExclusions()];
  }

  #voidedExclusions(): (Finding & { readonly key: string })[] {
    const broad = this.#settings.filter(({ key, written }) => key !== written && keysResetBy(key).length > 0);
    return broad.flatMap(({ key, written }) => {
      const spared = this.#spared.find((one) => resets(key, one));
      if (spared === undefined) return [];
      const message = `${quoteKey(written)} also sets ${quoteKey(key)}, and with that the kernel overwrites the excluded ${quoteKey(spared)}; exclude "-${key}" too`;
      return { ...sysctlFinding('VoidSetting', message), key: written };
    });
  }
}
