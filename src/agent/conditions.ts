import partition from 'lodash/partition.js';
import uniq from 'lodash/uniq.js';
import { type Condition, keepingTimes } from '../api/conditions.js';
import { reasons } from '../api/profile.js';
import { quote } from '../text/findings.js';
import type { Enforcement } from './remarks.js';

/** How a node stands after a pass. */
export interface Standing extends Enforcement {
  /** The profile in force. */
  readonly profile: string;
  /** Whether any layer's key is in force. */
  readonly hasLayers?: boolean;
  /** The profile that the Tuneds ask for, if it could not be taken up. */
  readonly failed?: string;
  /** What only a reboot can bring. */
  readonly awaitsReboot?: string;
}

const maxMessageLength = 16_000;

/** The Node Tuning Operator's two conditions. */
export function conditionsOf(standing: Standing, before: readonly Condition[], now: Date): Condition[] {
  return keepingTimes([appliedOf(standing), degradedOf(standing)], before, now);
}

function appliedOf({ profile, hasLayers, failed, awaitsReboot, differences }: Standing): Condition {
  const not = (reason: string, message: string): Condition => ({ type: 'Applied', status: 'False', reason, message });
  if (failed !== undefined) {
    const bare = hasLayers ? 'the node has only the layers' : 'the node is left as it is';
    const kept =
      profile === ''
        ? bare
        : `the last good tuning, from ${quote(profile)}, stays${hasLayers ? ' under the layers' : ''}`;
    return not(
      reasons.failed,
      `${failed === '' ? 'the tuning' : `the profile ${quote(failed)}`} cannot be applied, so ${kept}`,
    );
  }
  if (differences.length > 0) return not(reasons.dryRun, `dry run, so nothing is written. ${listOf(differences)}`);
  if (awaitsReboot !== undefined) return not(reasons.deferred, awaitsReboot);
  const message = profile === '' ? 'no rule matches this node' : `the profile ${quote(profile)} is applied`;
  const layers = profile === '' ? ', so it has only the layers' : ', under the layers';
  return { type: 'Applied', status: 'True', reason: reasons.fine, message: hasLayers ? message + layers : message };
}

function degradedOf({ remarks, awaitsReboot }: Standing): Condition {
  const [errors = [], warnings = []] = partition(remarks, ({ severity }) => severity === 'error').map((some) =>
    uniq(some.map(({ message }) => message)),
  );
  const degraded = (status: string, reason: string, ...messages: string[]): Condition => ({
    type: 'Degraded',
    status,
    reason,
    message: listOf(messages),
  });
  const besides = warnings.map((message) => `warning: ${message}`);
  if (errors.length > 0) return degraded('True', reasons.error, ...errors, ...besides);
  if (awaitsReboot !== undefined) return degraded('True', reasons.deferredUpdate, awaitsReboot, ...besides);
  if (warnings.length > 0) return degraded('False', reasons.warning, ...warnings);
  return degraded('False', reasons.fine, 'nothing is wrong');
}

/** One on each line. The agent's log has those that do not fit. */
function listOf(messages: readonly string[]): string {
  let length = 0;
  const shown = messages.filter((message) => {
    length += message.length + 1;
    return length <= maxMessageLength;
  });
  const rest = messages.length - shown.length;
  return [...shown, ...(rest > 0 ? [`and ${rest} more, in the agent's log`] : [])].join('\n');
}
