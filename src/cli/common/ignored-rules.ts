import { UsageError } from '../../runtime/errors.js';
import { quote } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import { ruleNamed, ruleNamesIn, rules } from '../../validate/rules.js';

/** The rules that `--ignore` names. It refuses a name that cannot be switched off. */
export function ignoredRules(values: readonly string[] = []): string[] {
  const names = values.flatMap((text) => ruleNamesIn(text));
  for (const name of names) {
    const rule = ruleNamed(name);
    if (rule?.unreadable) throw new UsageError(`${name} cannot be ignored, because such a source cannot be read`);
    if (rule !== undefined) continue;
    const meant = nearest(name, Object.keys(rules));
    const fix = meant === undefined ? 'a finding ends with its rule, in brackets' : `did you mean "${meant}"?`;
    throw new UsageError(`--ignore names ${quote(name)}, which is no rule; ${fix}`);
  }
  return names;
}
