import type { Match, Operand, Recommendation, TunedProfile, TunedSpec } from '../api/tuned.js';
import { error } from '../text/findings.js';
import type { Fields } from './fields.js';
import { fieldOf } from './unknown-fields.js';

export function readSpec(spec: Fields): TunedSpec {
  return withoutAbsent({
    managementState: spec.string('managementState'),
    profile: spec.list('profile', 'profile', readProfile),
    recommend: spec.list('recommend', 'recommend', readRecommendation),
  });
}

function readProfile(profile: Fields): TunedProfile {
  if (fieldOf(profile.parent?.node, 'recommend') === undefined) checkSwallowedRecommend(profile);
  return withoutAbsent({ name: profile.string('name'), data: profile.string('data') });
}

/** Indented far enough, `recommend:` and its rules become valid YAML again, as part of the profile's text. */
function checkSwallowedRecommend(profile: Fields): void {
  const data = profile.get('data');
  if (data?.type !== 'scalar' || data.textLine === undefined) return;
  const index = data.written.split('\n').findIndex((line) => line.trim() === 'recommend:');
  if (index === -1) return;
  const message = '"recommend" is in the text of a profile but belongs in "spec"; correct its indentation';
  profile.report(error('MisplacedField', data.textLine + index, message));
}

function readRecommendation(rule: Fields): Recommendation {
  return withoutAbsent({
    profile: rule.string('profile'),
    priority: rule.integer('priority'),
    match: rule.list('match', 'match', readMatch),
    machineConfigLabels: rule.stringMap('machineConfigLabels'),
    operand: rule.mapping('operand', 'operand', readOperand),
  });
}

function readMatch(match: Fields): Match {
  return withoutAbsent({
    label: match.string('label'),
    value: match.string('value'),
    type: match.string('type'),
    match: match.list('match', 'match', readMatch),
  });
}

function readOperand(operand: Fields): Operand {
  return withoutAbsent({
    debug: operand.boolean('debug'),
    verbosity: operand.integer('verbosity'),
    tunedConfig: operand.mapping('tunedConfig', 'tunedConfig', (config) =>
      withoutAbsent({ reapply_sysctl: config.boolean('reapply_sysctl') }),
    ),
  });
}

function withoutAbsent<T extends object>(fields: T): Partial<T> {
  const present: Partial<T> = {};
  for (const name in fields) if (fields[name] !== undefined) present[name] = fields[name];
  return present;
}
