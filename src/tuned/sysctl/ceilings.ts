/** Values that the kernel refuses, given another key or how it was booted. */
import { bounds, type End, portBound } from './bounds.js';
import { amountIn } from './harm.js';
import { type JointFinding, joint, type Values } from './joint.js';
import { parseSysctlValue } from './parse-value.js';

const ipcLimits = [
  ['kernel.msgmni', 0, 'message queues'],
  ['kernel.shmmni', 0, 'shared memory segments'],
  ['kernel.sem', 3, 'semaphore sets'],
] as const;

export function* aboveIpcCeiling(values: Values, ceiling: number): Generator<JointFinding> {
  for (const [key, field, things] of ipcLimits) {
    const value = values.get(key) ?? '';
    const amount = amountIn(value, field) ?? 0;
    if (amount <= ceiling || parseSysctlValue(value).operator === '<') continue;
    const message = `"${key}" asks for ${amount} ${things}, but the kernel refuses more than 32768, or 16777216 if the node was booted with ipcmni_extend; lower it${amount > 2 ** 24 ? '' : ', or add that kernel argument'}`;
    yield joint([key], 'AboveKernelCeiling', message);
  }
}

/** A key that is not set counts with the kernel's default. Ports have a check of their own. */
export function* crossedBounds(values: Values): Generator<JointFinding> {
  const amountOf = ({ key, value }: End, open: '<' | '>'): number | undefined => {
    const text = values.get(key) ?? value;
    return parseSysctlValue(text).operator === open ? undefined : amountIn(text);
  };
  for (const bound of bounds) {
    const { lower, upper } = bound;
    const keys = [lower.key, upper.key].filter((key) => values.has(key));
    if (keys.length === 0 || bound === portBound) continue;
    const [low, high] = [amountOf(lower, '<'), amountOf(upper, '>')];
    if (low === undefined || high === undefined || low <= high) continue;
    const [isLowSet, isHighSet] = [values.has(lower.key), values.has(upper.key)];
    const [lowText, highText] = [`${lower.key}=${low}`, `${upper.key}=${high}`];
    const refused = 'so the kernel refuses it unless the node has another value there';
    const message = !isHighSet
      ? `${lowText} is above the default ${highText}, ${refused}; raise ${upper.key} too`
      : isLowSet
        ? `${lowText} is above ${highText}, so the kernel refuses one of them; lower the first, or raise the second`
        : `${highText} is below the default ${lowText}, ${refused}; lower ${lower.key} too`;
    yield joint(keys, 'AboveKernelCeiling', message);
  }
}
