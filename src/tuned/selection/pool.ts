import once from 'lodash/once.js';
import sortBy from 'lodash/sortBy.js';
import uniq from 'lodash/uniq.js';
import { defaultTunedName } from '../../api/names.js';
import type { Recommendation, TunedSpec } from '../../api/tuned.js';
import type { ManifestLines, RuleLines } from '../../source/manifest-lines.js';
import { decodeText } from '../../text/encoding.js';
import { rationedTypoFix } from '../../text/nearest.js';
import { type Ini, type IniFault, parseIni } from '../loader/ini.js';
import type { Library, LoaderPlugin, Origin, ProfileFile, Stock } from '../loader/model.js';
import { isStockProfile, stockProfiles } from '../loader/stock.js';

/** One of the Tuneds that a node sees. */
export interface PoolTuned {
  /** As its author named it. */
  readonly name: string;
  /** In the hosted cluster. Ties between rules go by this. */
  readonly hostedName: string;
  readonly spec: TunedSpec;
  /** The caller's name for the text or file that `lines` count in. */
  readonly source?: string;
  readonly lines?: ManifestLines;
}

export interface TunedProfileFile extends ProfileFile {
  readonly text: string;
  readonly tuned: PoolTuned;
  /** Of its item in `spec.profile`. */
  readonly line?: number;
}

export interface Rule extends Recommendation {
  readonly profile: string;
  readonly priority: number;
  readonly tuned: PoolTuned;
  readonly lines?: RuleLines;
}

/** The rules of the Tuned that OpenShift puts in every cluster. */
export const openShiftDefault: PoolTuned = {
  name: defaultTunedName,
  hostedName: defaultTunedName,
  spec: {
    recommend: [
      {
        profile: 'openshift-control-plane',
        priority: 30,
        match: [{ label: 'node-role.kubernetes.io/control-plane' }, { label: 'node-role.kubernetes.io/infra' }],
      },
      { profile: 'openshift-node', priority: 40 },
    ],
  },
};

export function profilesOf(tuned: PoolTuned): TunedProfileFile[] {
  return (tuned.spec.profile ?? []).flatMap(({ name, data: text }, index) => {
    if (name === undefined || text === undefined) return [];
    const lines = tuned.lines?.profiles[index];
    const originAt = (line: number): Origin => ({
      profile: name,
      tuned: tuned.name,
      source: tuned.source,
      line: lines?.text === undefined ? lines?.data : lines.text + line - 1,
    });
    return { name, text, tuned, line: lines?.item, originAt, ini: once(() => parseIni(text)) };
  });
}

/** A stock profile as plain data, which can cross to another thread. */
export interface StockText {
  readonly name: string;
  readonly content: string | Uint8Array;
  readonly source: string;
}

export function stockFrom(texts: readonly StockText[] = []): ProfileFile[] {
  return texts.map(({ name, content, source }) => stockProfile(name, content, source));
}

export function stockOf(files: readonly ProfileFile[]): Stock {
  return {
    named: (name) => files.filter((file) => file.name === name),
    names: () => uniq(files.map(({ name }) => name)),
  };
}

/**
 * A profile from one of TuneD's own folders. A function gives its content only if that is needed. Bytes that are no text are
 * a fault only to a profile that loads them.
 */
export function stockProfile(
  name: string,
  content: StockText['content'] | (() => Uint8Array),
  source: string,
): ProfileFile {
  const ini = (): Ini => {
    const decoded = decodeText(Buffer.from(typeof content === 'function' ? content() : content));
    if (decoded.state === 'read') return parseIni(decoded.text);
    const faults = decoded.findings.map(({ message: text, line = 1 }): IniFault => ({ kind: 'encoding', text, line }));
    return { sections: new Map(), faults };
  };
  return { name, ini: once(ini), originAt: (line) => ({ profile: name, source, line }) };
}

/** Where one name has two texts, which is a fault, the first Tuned by hosted name is used. Only `plugins` give kernel arguments. */
export function libraryOf(
  profiles: readonly TunedProfileFile[],
  stock: Stock | readonly ProfileFile[] = [],
  plugins: readonly LoaderPlugin[] = [],
): Library {
  const lastFirst = sortBy(profiles, (file) => file.tuned.hostedName).toReversed();
  const custom = new Map(lastFirst.map((file) => [file.name, file]));
  const supplied = 'named' in stock ? stock : stockOf(stock);
  const typoFix = rationedTypoFix();
  return {
    custom,
    stock: supplied,
    isOnHost: isStockProfile,
    fixFor: (name, otherwise) =>
      typoFix(name, () => [...custom.keys(), ...supplied.names(), ...stockProfiles], otherwise),
    plugins,
  };
}

/** In the order in which they are tried: lowest priority number, then Tuned name, then as written. */
export function rulesOf(tuneds: readonly PoolTuned[]): Rule[] {
  const rules = tuneds.flatMap((tuned) =>
    (tuned.spec.recommend ?? []).flatMap(({ profile, priority, ...rest }, index) =>
      profile === undefined || priority === undefined
        ? []
        : { ...rest, profile, priority, tuned, lines: tuned.lines?.rules[index] },
    ),
  );
  return sortBy(rules, 'priority', (rule) => rule.tuned.hostedName);
}
