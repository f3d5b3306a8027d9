import { splitArguments } from '../api/kernel-arguments.js';
import { isError, type Problem } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { hostConditionOf } from '../tuned/loader/conditions.js';
import type { Include, Library, Origin, Resolution, Setting } from '../tuned/loader/model.js';
import { resolveProfile } from '../tuned/loader/resolve.js';
import { builtInPlugins } from '../tuned/plugins/registry.js';
import { libraryOf, profilesOf, rulesOf, type TunedProfileFile } from '../tuned/selection/pool.js';
import { select } from '../tuned/selection/select.js';
import { narrowTo } from './key.js';
import type { Explanation, Question, ShownInclude, ShownOrigin, ShownRule } from './model.js';
import type { AgentAccount } from './report.js';
import { reasonFor } from './rules.js';
import { NodeSettings } from './settings.js';

/**
 * @reference tools explain: what is unresolved
 * These are marked, with every value that depends on them, and never guessed:
 *
 * - a stock profile that is not at hand, an include whose name needs the node, and `include=` in `[variables]`;
 * - `${f:exec:…}`, `${i:PROFILE_DIR}`, and functions that inspect the node, such as `cpulist_invert` and `virt_check`;
 * - a regular expression with most kinds of look-around, a back-reference, `{,n}`, `[:`, or over 1,024 characters;
 * - a section with `uname_regex` or `cpuinfo_regex`, which is shown as if it applied;
 * - a `match` with `type: pod`, which is taken not to match;
 * - whatever is past [a limit](rules.md#profiletoocomplex). TuneD has no such limits, so `explain` still exits 0.
 *
 * An optional include that is neither among the inputs nor a stock name counts as absent.
 */

type Show = (origin: Partial<Origin>) => ShownOrigin;

const nothing: Resolution = {
  includes: [],
  files: [],
  unread: [],
  sections: new Map(),
  variables: new Map(),
  gaps: [],
  faults: [],
  leftovers: [],
  drops: [],
};

/** What a node gets, or only of one setting, and why. It is pure, and never throws. */
export function explain(question: Question, key?: string): Explanation {
  const { cluster, node, pool, nodeLabels, tuneds, stock, plugins = builtInPlugins } = question;
  const show: Show = ({ tuned, profile, source, line }) => {
    if (source === undefined) return { tuned, profile };
    return { tuned, profile, ...(tuned === undefined ? { file: source, line } : question.locate(source, line)) };
  };
  const profiles = tuneds.flatMap(profilesOf);
  const selection = select(rulesOf(tuneds), nodeLabels);
  const { winner } = selection;
  const library = libraryOf(profiles, stock, plugins);
  const resolution = winner === undefined ? nothing : resolveAsNode(winner.profile, library, question.account);
  const rules = selection.results.map((result): ShownRule => {
    const { profile, priority, match, tuned, lines } = result.rule;
    const origin = show({ tuned: tuned.name, source: tuned.source, line: lines?.item });
    return { profile, priority, match, outcome: result.outcome, why: reasonFor(result, selection, nodeLabels), origin };
  });
  const ruleOrigin = { tuned: winner?.tuned.name, source: winner?.tuned.source, line: winner?.lines?.profile };
  const whole: Explanation = {
    cluster,
    node,
    pool,
    nodeLabels,
    profile: winner?.profile ?? null,
    rules,
    includes: resolution.includes.map((include) => showInclude(include, show)),
    ...new NodeSettings(question, resolution, winner, show).show(),
    cmdline: resolution.cmdline?.value ?? null,
    kernelArguments: splitArguments(resolution.cmdline?.value ?? ''),
    unresolved: unresolvedIn(rules, resolution),
    faults: resolution.faults.map(({ kind, message, origin }) => ({
      kind,
      message,
      origin: show(origin ?? ruleOrigin),
    })),
    problems: [...question.problems, ...conflictsAmong(profiles, show), ...leftoversIn(resolution, show)],
  };
  return key === undefined ? whole : narrowTo(whole, key, plugins);
}

/** Whether TuneD would refuse the profile, or the answer lacks an input. A limit is ours, and TuneD would go on. */
export function isFailure({ faults, problems }: Explanation): boolean {
  return faults.some(({ kind }) => kind !== 'limit') || problems.some(isError);
}

/** A profile that is missing here is among the node's own, if its agent has loaded these Tuneds all the same. */
function resolveAsNode(names: string, library: Library, account: AgentAccount | undefined): Resolution {
  const resolution = resolveProfile(names, library);
  const missing = resolution.faults.flatMap(({ kind, name }) => (kind === 'not-found' ? name : []));
  const hasLoaded = account?.isCurrent && account.values?.settings.some(({ from }) => from?.profile !== undefined);
  if (missing.length === 0 || !hasLoaded) return resolution;
  return resolveProfile(names, { ...library, isOnHost: (name) => missing.includes(name) || library.isOnHost(name) });
}

function showInclude({ name, state, origin, includes }: Include, show: Show): ShownInclude {
  return { name, state, origin: origin && show(origin), includes: includes.map((one) => showInclude(one, show)) };
}

function unresolvedIn(rules: readonly ShownRule[], resolution: Resolution): Explanation['unresolved'] {
  const open = (section: string, settings: ReadonlyMap<string, Setting>): { what: string; why?: string }[] =>
    Array.from(settings, ([key, { unresolved }]) => ({ what: `[${section}] ${key}`, why: unresolved }));
  const candidates = [
    ...rules.flatMap(({ outcome, profile, why }) =>
      outcome === 'unresolved' ? { what: `the rule for ${profile}`, why } : [],
    ),
    ...resolution.gaps.map((what) => ({ what, why: 'its text is not at hand, so what it sets is not shown' })),
    ...open('variables', resolution.variables),
    ...[...resolution.sections.values()].flatMap((section) => [
      { what: `[${section.name}]`, why: hostConditionOf(section) },
      ...open(section.name, section.controls),
      ...open(section.name, section.settings),
    ]),
    { what: 'the kernel arguments', why: resolution.cmdline?.unresolved },
  ];
  return candidates.flatMap(({ what, why }) => (why === undefined ? [] : { what, why }));
}

function conflictsAmong(profiles: readonly TunedProfileFile[], show: Show): Problem[] {
  const used = new Set(libraryOf(profiles).custom.values());
  const byName = new Map(profiles.filter((file) => used.has(file)).map((file) => [file.name, file]));
  return profiles.flatMap(({ name, text, tuned, line }) => {
    const other = byName.get(name);
    if (other === undefined || other.text === text) return [];
    const message = `the profile ${quote(name)} has another text in the Tuned ${quote(other.tuned.name)}, which is the one explained; this stops the pool's tuning, so rename one, or make them equal`;
    return warningAt(show({ tuned: tuned.name, source: tuned.source, line }), 'ProfileConflict', message);
  });
}

function leftoversIn({ leftovers }: Resolution, show: Show): Problem[] {
  return leftovers.slice(0, 100).map(({ kind, name, why, origin: place, culprit: origin = place }) => {
    const cause =
      kind === 'arguments' ? `the arguments of ${quote(name)} are wrong` : `there is no ${kind} ${quote(name)}`;
    const fault = why ?? `${cause}, so TuneD leaves the text as it is written`;
    return warningAt(show(origin), 'NotExpanded', `${fault}; run validate to see how to correct it`);
  });
}

function warningAt({ file, source, line, tuned }: ShownOrigin, reason: string, message: string): Problem {
  const place = file ?? source;
  return { severity: 'warning', reason, message, ...(place === undefined ? { tuned } : { source: place, line }) };
}
