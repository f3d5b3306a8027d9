import { contentHashOf } from '../api/content.js';
import { bootIdAnnotation, contentHashAnnotation, reportAnnotation, valuesAnnotation } from '../api/names.js';
import { type NodeReport, parseReport } from '../api/profile.js';
import type { StringMap } from '../api/tuned.js';
import { type NodeSetting, type NodeValues, parseValues } from '../api/values.js';
import type { NodeRecord, ProfileRecord } from '../nodes/records.js';
import type { PresentTuned } from '../plan/model.js';
import { excerpt } from '../text/findings.js';
import type { Traced } from '../tuned/desired/rulings.js';
import { refusalOf } from '../tuned/refusals.js';
import type { ShownSetting } from './model.js';

export interface LiveNode extends NodeRecord {
  /** The command that resumes it, if it is paused. */
  readonly resume?: string;
}

export interface LiveProfile extends ProfileRecord {
  readonly annotations: StringMap;
}

/** What a node's agent says of it. */
export interface AgentAccount {
  /** It is about the Tuneds that are explained, in this boot. */
  readonly isCurrent: boolean;
  /** Why values are missing, old or not being written. */
  readonly notes: readonly string[];
  readonly report?: NodeReport;
  readonly values?: NodeValues;
}

/** Its Profile says who tunes a node. Without one, the operator tunes those of a cluster that is only observed. */
export function isTunedByNto(profile: ProfileRecord | undefined, isObserved: boolean): boolean {
  return profile === undefined ? isObserved : profile.evidence.by === 'operator';
}

export function noAccount(why: string): AgentAccount {
  return { isCurrent: false, notes: [`${why}, so this is only what the node is told to apply`] };
}

/** `tuneds` are those that the node's agent counts. */
export function accountOf(
  node: LiveNode,
  profile: LiveProfile | undefined,
  tuneds: readonly PresentTuned[],
): AgentAccount {
  if (profile === undefined) return noAccount('it has no Profile; check that an agent runs there');
  if (profile.evidence.by === 'operator') return noAccount('the Node Tuning Operator tunes it, and reports no values');
  const { annotations, applied } = profile;
  const report = parseReport(annotations[reportAnnotation]);
  const read = report?.features?.includes('values')
    ? parseValues(annotations[valuesAnnotation])
    : `its agent is of an earlier release, or has had nothing to write since its upgrade; upgrade it, or run: kubectl annotate profiles.tuned.openshift.io -A --field-selector metadata.name=${node.name} --overwrite ${valuesAnnotation}=`;
  const values = typeof read === 'string' ? undefined : read;
  const bootId = annotations[bootIdAnnotation];
  const staleness = [
    !node.isReady && 'the Node is not Ready',
    annotations[contentHashAnnotation] !== contentHashOf(tuneds) && 'its report is about older Tuneds than these',
    bootId && node.bootId && bootId !== node.bootId && 'its report is from before the last boot',
  ].find(Boolean);
  const pause = values?.paused ? 'its agent changes nothing' : 'its agent has not confirmed that, and may still write';
  const notes = [
    typeof read === 'string' && `it reports no values: ${read}`,
    staleness && `${staleness}, so any live value is only the last that it reported`,
    node.resume && `it is paused, and ${pause}; to resume, run: ${node.resume}`,
    !staleness && !node.resume && applied?.status === 'False' && applied.words?.value.summary,
    values?.omitted && `${values.omitted} of its settings did not fit in its report`,
  ];
  return {
    isCurrent: !staleness,
    notes: notes.filter((note) => typeof note === 'string' && note !== '').map(String),
    report,
    values,
  };
}

/** Only an agent that runs with --allow-program-keys can hold such a key. */
export function allowsProgramKeys(account: AgentAccount | undefined): boolean {
  const isProgram = ({ id = '', wanted = '' }: NodeSetting): boolean => refusalOf(id, wanted, false) !== undefined;
  return account?.values?.settings.some((one) => one.state === 'held' && isProgram(one)) ?? false;
}

/** Why the node does not have a value that should hold there. `found` is what its agent says of that address. */
export function whyNotOnNode(account: AgentAccount, one: Traced, found: NodeSetting | undefined): string | undefined {
  const { isCurrent, report, values } = account;
  if (found !== undefined) {
    const { state, why, wanted, deferred, from } = found;
    const value = one.value ?? (one.from === 'profile' ? one.conditional?.value : undefined);
    if (deferred !== undefined && isSame(deferred, value)) return 'it is deferred until the node reboots';
    if (wanted !== undefined && !isSame(wanted, value)) {
      const author = from?.source === undefined ? '' : `, from ${excerpt(from.source, 200)}`;
      return `the node's agent ${isCurrent ? 'keeps' : 'last kept'} it at ${excerpt(wanted, 100)}${author}`;
    }
    return state === 'held' ? undefined : excerpt(why ?? `its agent reports it as ${state}`, 1000);
  }
  if (values !== undefined && values.omitted === undefined)
    return isCurrent ? "the node's agent does not apply it" : "the node's agent has not reported it yet";
  if (one.from !== 'layer' || report === undefined) return undefined;
  if (one.layered.isDefault && !report.features?.includes('defaults')) return 'its agent knows no defaults; upgrade it';
  if (!isCurrent) return undefined;
  if (report.failing?.includes(one.key)) return "the node's agent cannot set it; run status to see why";
  return report.idle?.includes(one.key) ? "the node's agent passes it over, or defers it" : undefined;
}

/** What became of a value, by what the agent says of its address. The agent may be holding another there. */
export function stateOnNode({ state, wanted, deferred }: NodeSetting, value?: string): ShownSetting['state'] {
  if (deferred !== undefined && isSame(deferred, value)) return 'deferred';
  return wanted === undefined || isSame(wanted, value) ? state : undefined;
}

/** The agent cuts a long value short, and knows those that only a node can work out. */
function isSame(reported: string, value = reported): boolean {
  return reported === value || (reported.endsWith('...') && value.startsWith(reported.slice(0, -3)));
}
