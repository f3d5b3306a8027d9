import uniqBy from 'lodash/uniqBy.js';
import { deferredAnnotation } from '../api/names.js';
import type { StringMap } from '../api/tuned.js';
import { excerpt } from '../text/findings.js';
import { Budget } from '../tuned/loader/budget.js';
import type { HostFacts } from '../tuned/loader/host.js';
import type { Origin, ProfileFile } from '../tuned/loader/model.js';
import { type Rule, rulesOf } from '../tuned/selection/pool.js';
import { select } from '../tuned/selection/select.js';
import type { Choice, Deferral, Remark } from './model.js';
import { AgentProfiles } from './profiles.js';
import type { Translation } from './sections.js';
import { isFatal, type JudgedSkip, judge, type NodeTuned, named, type Skip } from './skip.js';

export type { NodeTuned };

export interface ChoiceInput {
  readonly tuneds: readonly NodeTuned[];
  readonly nodeLabels: StringMap;
  /** Of two with one name, the first outranks. */
  readonly stock: readonly ProfileFile[];
  readonly host: HostFacts;
  readonly allowsProgramKeys: boolean;
}

const nothing: Translation = { assignments: [], modules: [], cmdline: '', skips: [] };

/** What a node should hold. It is pure, and never throws. */
export function choose({ tuneds, nodeLabels, stock, host, allowsProgramKeys }: ChoiceInput): Choice {
  const { winner: rule, verdicts } = select(rulesOf(tuneds), nodeLabels);
  const winner = tuneds.find((tuned) => tuned === rule?.tuned);
  const profile = rule?.profile ?? '';
  const { skips, ...content } =
    rule === undefined
      ? nothing
      : new AgentProfiles(tuneds, stock, { host, allowsProgramKeys }).read(profile, new Budget());
  const passedOver = verdicts.filter(({ outcome }) => outcome === 'unresolved').map((one) => podMatchSkip(one.rule));
  const judged = judge([...passedOver, ...skips], tuneds, winner);

  const remarksOf = (some: readonly JudgedSkip[]): Remark[] =>
    uniqBy(
      some.map((skip) => remarkOf(skip, winner)),
      'message',
    );
  const deferral = deferralOf(winner);
  if (judged.some(isFatal))
    return { state: 'unresolved', profile, remarks: remarksOf(judged.filter(isFatal)), deferral };
  // To offer the arguments that a typo has left would reboot the pool.
  const isInDoubt = judged.some(({ mayHideArguments, severity }) => mayHideArguments && severity === 'error');
  const cmdline = isInDoubt ? undefined : content.cmdline;
  return { state: 'resolved', tuning: { profile, ...content, cmdline, remarks: remarksOf(judged) }, deferral };
}

/** For a rule that would win if a pod on the node had some label. */
export function podMatchSkip({ profile, tuned, lines }: Rule): Skip {
  return {
    kind: 'pod-match',
    weight: 'degrading',
    origin: { profile, tuned: tuned.name, source: tuned.source, line: lines?.profile },
    message: `the rule for ${named(profile)} is skipped: it matches a pod label, and the agent does not watch pods; match a node label`,
    entry: 'pod-match',
  };
}

function remarkOf({ severity, kind, origin, message, key }: JudgedSkip, winner: NodeTuned | undefined): Remark {
  const place =
    origin === undefined || kind === 'pod-match' ? `Tuned ${origin?.tuned ?? winner?.name}` : placeOf(origin);
  return { severity, message: `${place}: ${message}`, ...(key === undefined ? {} : { key }) };
}

export function placeOf({ tuned, profile, source, line }: Origin): string {
  const text = tuned === undefined ? (source ?? profile) : `Tuned ${tuned}, profile ${profile}`;
  return `${excerpt(text, 500)}${line === undefined ? '' : `, line ${line}`}`;
}

export function deferralOf(tuned: Pick<NodeTuned, 'annotations'> | undefined): Deferral {
  const asked = tuned?.annotations[deferredAnnotation];
  return asked === 'always' || asked === 'update' ? asked : 'never';
}
