import { UsageError } from '../../runtime/errors.js';
import { ignoreFault, ruleNamesIn } from '../../validate/rules.js';

/** The rules that `--ignore` names. It refuses a name that cannot be switched off. */
export function ignoredRules(values: readonly string[] = []): string[] {
  const names = values.flatMap((text) => ruleNamesIn(text));
  const fault = names.map(ignoreFault).find(Boolean);
  if (fault !== undefined) throw new UsageError(`--ignore ${fault}`);
  return names;
}
