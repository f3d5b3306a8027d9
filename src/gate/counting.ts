import { defaultTunedName } from '../api/names.js';
import type { NodeRecord, ProfileRecord } from '../nodes/records.js';
import { Budget } from '../tuned/loader/budget.js';
import { load } from '../tuned/loader/load.js';
import type { Include } from '../tuned/loader/model.js';
import { isStockProfile } from '../tuned/loader/stock.js';
import { libraryOf, type Rule, type TunedProfileFile } from '../tuned/selection/pool.js';
import { select } from '../tuned/selection/select.js';
import type { GateTuned } from './facts.js';

/** The Tuneds that a node's winning profile comes from. If the rules cannot be read, any may win. */
export function behindWinner(
  tuneds: readonly GateTuned[],
  rules: readonly Rule[] | undefined,
  node: NodeRecord,
  profile: ProfileRecord | undefined,
): GateTuned[] {
  const candidates = tuneds.filter(({ name }) => name !== defaultTunedName);
  if (rules === undefined) return candidates;
  const winners = winnersOf(rules, node, profile);
  const reached = reachedFrom(
    winners.map((rule) => rule.profile),
    tuneds.flatMap(({ files }) => files),
  );
  return candidates.filter(
    ({ name, files }) =>
      winners.some(({ tuned }) => tuned.name === name) || files.some((file) => reached.has(file.name)),
  );
}

/** Only the Node Tuning Operator follows a rule about pods, and only its Profile shows whether one has won. */
function winnersOf(rules: readonly Rule[], node: NodeRecord, profile: ProfileRecord | undefined): Rule[] {
  const { winner, verdicts } = select(rules, node.labels);
  const certain = winner === undefined ? [] : [winner];
  const possible = verdicts.filter(({ outcome }) => outcome === 'unresolved').map(({ rule }) => rule);
  if (profile === undefined) return [...possible, ...certain];
  const chosen = possible.find((rule) => profile.evidence.by === 'operator' && rule.profile === profile.selected);
  return chosen === undefined ? certain : [chosen];
}

/** The names of the profiles that these load, or may load on the node. */
function reachedFrom(starts: readonly string[], files: readonly TunedProfileFile[]): Set<string> {
  const library = libraryOf(files);
  const names = [...library.custom.keys()];
  const reached = new Set<string>();
  const visit = ({ name, state, includes }: Include): void => {
    if (state === 'loaded') reached.add(name);
    else if (state !== 'repeated') for (const one of names.filter(mayLeadTo(name))) roots.add(one);
    includes.forEach(visit);
  };
  const roots = new Set(starts);
  for (const root of roots) if (!reached.has(root)) load(root, library, new Budget()).includes.forEach(visit);
  return reached;
}

/**
 * For an include that only the node can follow. A function may complete a name in any way, and a profile on the host
 * may include a stock one, which a Tuned of the same name replaces.
 */
function mayLeadTo(include: string): (name: string) => boolean {
  const [start = '', call] = include.replace(/^-/, '').split('${');
  return (name) => isStockProfile(name) || (call === undefined ? name === start : name.startsWith(start));
}
