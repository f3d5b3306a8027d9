import differenceBy from 'lodash/differenceBy.js';
import groupBy from 'lodash/groupBy.js';
import memoize from 'lodash/memoize.js';
import uniqBy from 'lodash/uniqBy.js';
import { deferredAnnotation } from '../../api/names.js';
import type { StringMap } from '../../api/tuned.js';
import { Budget } from '../loader/budget.js';
import type { HostFacts } from '../loader/host.js';
import type { Library, Origin, ProfileFile, Resolution, Stock } from '../loader/model.js';
import { resolveProfile } from '../loader/resolve.js';
import { isStockProfile } from '../loader/stock.js';
import { quoteName } from '../loader/text.js';
import { addressKey } from '../plugins/plugin.js';
import { libraryOf, profilesOf, type Rule, rulesOf, type TunedProfileFile } from '../selection/pool.js';
import { select } from '../selection/select.js';
import { emptiedFiles, hostFilesOf } from './host-files.js';
import { loadingSkips, straySkips, unevaluatedVariables, variableSkips } from './loading.js';
import { skipsArguments, withoutSections } from './skipped-sections.js';
import { describeOrigin, isFatal, type NodeTuned, type RatedSkip, type Skip, withSeverities } from './skips.js';
import { type TranslateOptions, type Translation, translate } from './translate.js';
import { type Assignment, type Diagnostic, noTuning, type Tuning } from './tuning.js';

/**
 * @reference profiles Which profile a node gets
 * Of the `recommend` rules that match the Node's labels, the lowest priority number wins. If none matches, the node
 * gets only the layers, and that is no fault. The agent does not watch pods, so it skips a rule that needs a pod label.
 */

interface AgentOptions extends TranslateOptions {
  /** The types of section to leave alone. */
  readonly skipSections?: readonly string[];
}

export interface ChoiceInput extends AgentOptions {
  readonly tuneds: readonly NodeTuned[];
  readonly nodeLabels: StringMap;
  /** Of two with one name, the first outranks. */
  readonly stock: Stock | readonly ProfileFile[];
  readonly host: HostFacts;
  readonly lastGood?: Tuning;
}

export type Deferral = 'always' | 'update' | 'never';

/** What a node's Tuneds come to. A profile that does not resolve is not an empty one. */
export type Choice = {
  readonly profile: string;
  /** From the Tuned whose rule won. */
  readonly deferral: Deferral;
} & (
  | {
      readonly state: 'resolved';
      readonly tuning: Tuning;
      readonly sources: Translation['sources'];
      /** Those of the tuning's errors that are about a skipped rule, and so leave the profile whole. */
      readonly ruleErrors?: readonly { readonly tuned: string; readonly message: string }[];
    }
  | { readonly state: 'unresolved'; readonly diagnostics: readonly Diagnostic[] }
);

export interface RuleOutcome extends Translation, Pick<Resolution, 'gaps'>, Pick<Tuning, 'hostFiles'> {
  /** The Tuned that has the rule. */
  readonly winner: NodeTuned | undefined;
  readonly rated: readonly RatedSkip[];
}

/** What a node should hold. It is pure, and throws only what reading a stock profile does. */
export function choose({ tuneds, nodeLabels, stock, lastGood, ...options }: ChoiceInput): Choice {
  const { winner: rule, results } = select(rulesOf(tuneds), nodeLabels);
  const passedOver = results.filter(({ outcome }) => outcome === 'unresolved').map((one) => podMatchSkip(one.rule));
  const profiles = new AgentProfiles(tuneds, stock, options);
  const { winner, assignments, sources, cmdline, rated, hostFiles } = profiles.under(rule, passedOver, lastGood);
  const [profile, deferral] = [rule?.profile ?? '', deferralOf(winner)];

  const fatal = rated.filter(isFatal);
  const told = (fatal.length > 0 ? fatal : rated).map((skip) => diagnosticOf(skip, winner));
  const diagnostics = uniqBy(told, 'message');
  if (fatal.length > 0) return { state: 'unresolved', profile, deferral, diagnostics };
  // To offer the arguments that a typo has left would reboot the pool.
  const isInDoubt = rated.some(({ mayHideArguments, severity }) => mayHideArguments && severity === 'error');
  const tuning = {
    profile,
    assignments: [...lostToSlips(lastGood?.assignments ?? [], assignments, rated), ...assignments],
    cmdline: isInDoubt || skipsArguments(options.plugins, options.skipSections) ? undefined : cmdline,
    diagnostics,
    ...(hostFiles && { hostFiles }),
  };
  const ruleErrors = rated
    .filter(({ kind, severity }) => kind === 'pod-match' && severity === 'error')
    .map((skip) => ({ tuned: skip.origin?.tuned ?? '', message: diagnosticOf(skip, winner).message }));
  return { state: 'resolved', profile, deferral, tuning, sources, ...(ruleErrors.length > 0 && { ruleErrors }) };
}

/** The former assignments whose keys are still in the profile, where a slip keeps them from counting. They get no value. */
function lostToSlips(
  former: readonly Assignment[],
  now: readonly Assignment[],
  skips: readonly RatedSkip[],
): Assignment[] {
  const skipped = new Set(
    skips.flatMap(({ severity, weight, key = [], keys }) => {
      if (severity === 'error') return keys ?? key;
      // One that has been accepted is no slip.
      return weight === 'harmless' ? (keys ?? []) : [];
    }),
  );
  // Such a key has kept its place, and lacks only its value.
  for (const { key, value } of now) if (value === undefined) skipped.delete(key);
  const lost = former.filter(({ key }) => skipped.has(key));
  return differenceBy(lost, now, addressKey).map(({ value: _value, reload: _reload, ...rest }) => rest);
}

/** For a rule that would win if a pod on the node had some label. */
export function podMatchSkip({ profile, tuned, lines }: Rule): Skip {
  return {
    kind: 'pod-match',
    weight: 'degrading',
    origin: { profile, tuned: tuned.name, source: tuned.source, line: lines?.profile },
    message: `the rule for ${quoteName(profile)} is skipped: it matches a pod label, and the agent does not watch pods; match a node label`,
    entry: 'pod-match',
  };
}

function diagnosticOf({ severity, kind, origin, message, key }: RatedSkip, winner: NodeTuned | undefined): Diagnostic {
  const place =
    origin === undefined || kind === 'pod-match' ? `Tuned ${origin?.tuned ?? winner?.name}` : describeOrigin(origin);
  return { severity, message: `${place}: ${message}`, ...(key === undefined ? {} : { key }) };
}

export function deferralOf(tuned: Pick<NodeTuned, 'annotations'> | undefined): Deferral {
  const asked = tuned?.annotations[deferredAnnotation];
  return asked === 'always' || asked === 'update' ? asked : 'never';
}

/** The profiles that an agent can load, on a node or as foreseen away from one. */
export class AgentProfiles {
  readonly #tuneds: readonly NodeTuned[];
  readonly #custom: ReadonlyMap<string, readonly TunedProfileFile[]>;
  readonly #skipsIn = memoize((file: ProfileFile) => [...this.#conflictsOf(file), ...straySkips(file)]);
  readonly #library: Library;
  readonly #options: AgentOptions;

  constructor(tuneds: readonly NodeTuned[], stock: ChoiceInput['stock'], options: AgentOptions) {
    this.#tuneds = tuneds;
    const custom = tuneds.flatMap(profilesOf).map(withLines);
    this.#custom = new Map(Object.entries(groupBy(custom, 'name')));
    this.#options = options;
    this.#library = {
      ...libraryOf(custom, stock, options.plugins),
      isOnHost: (name) => options.host === undefined && isStockProfile(name),
    };
  }

  resolve(names: string, budget: Budget = new Budget()): Resolution {
    const { host, skipSections = [] } = this.#options;
    return withoutSections(resolveProfile(names, this.#library, budget, host), skipSections);
  }

  /** What a rule's `profile` comes to. With a fatal skip, the rest is what would hold if that were mended. */
  read(names: string, resolution: Resolution = this.resolve(names)): Translation {
    const translation = translate(resolution, this.#options);
    const skips = [
      ...loadingSkips(names, resolution, this.#library),
      ...resolution.files.flatMap(this.#skipsIn),
      ...unevaluatedVariables(resolution),
      ...translation.skips,
      // Away from a node, these have a rule of their own.
      ...(this.#options.host === undefined ? [] : variableSkips(resolution, translation.skips)),
    ];
    return { ...translation, skips };
  }

  /** What a node gets on which `rule` wins, or none does. */
  under(rule: Rule | undefined, passedOver: readonly Skip[] = [], lastGood?: Tuning): RuleOutcome {
    const winner = this.#tuneds.find((tuned) => tuned === rule?.tuned);
    const resolution = rule && this.resolve(rule.profile);
    const read = rule
      ? this.read(rule.profile, resolution)
      : { ...noTuning, skips: [], unresolved: new Map(), sources: new Map() };
    const rated = withSeverities([...passedOver, ...read.skips], this.#tuneds, winner);
    // A file that is missing or does not parse has been told of already.
    if (resolution && lastGood && !rated.some(isFatal))
      rated.push(...withSeverities(emptiedFiles(lastGood, resolution, read.assignments), this.#tuneds, winner));
    return {
      ...read,
      winner,
      rated,
      gaps: resolution?.gaps ?? [],
      hostFiles: resolution && hostFilesOf(resolution),
    };
  }

  #conflictsOf(file: ProfileFile): Skip[] {
    const namesakes = this.#custom.get(file.name);
    const own = namesakes?.find((one) => one === file);
    const other = own && namesakes?.find(({ text }) => text !== own.text);
    if (other === undefined) return [];
    const message = `the profile ${quoteName(file.name)} has another text in the Tuned ${other.tuned.name}; rename one, or make them equal`;
    return [{ kind: 'fault', weight: 'fatal', origin: file.originAt(1), message }];
  }
}

/** A Tuned from a server has no file, so its lines count in each profile's own text. */
function withLines(file: TunedProfileFile): TunedProfileFile {
  if (file.tuned.lines !== undefined) return file;
  return { ...file, originAt: (line): Origin => ({ ...file.originAt(line), line }) };
}
