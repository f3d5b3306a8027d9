/** What a profile's keys do to the kernel arguments that go with them. */
import { quote } from '../../text/findings.js';
import { settingNameOf, usualHugePageKb } from './aliases.js';
import { quoteKey } from './findings.js';
import { amountIn, harmOf } from './harm.js';
import { type JointFinding, joint, type Values } from './joint.js';
import { parseSysctlValue } from './parse-value.js';

export interface BootSetting {
  /** A sysctl's key, or a path under `/sys`. */
  readonly key: string;
  readonly value: string;
  /** As written. */
  readonly argument: string;
}

export interface BootArguments {
  /** In the order of writing, each key once. */
  readonly settings: readonly BootSetting[];
  /** The huge pages that are reserved at boot. Each key is as `settingNameOf` gives it. */
  readonly pools: readonly BootSetting[];
  /** The default size of a huge page. It is absent if an argument names one that only the node knows. */
  readonly hugePageKb?: number;
  readonly extendsIpc: boolean;
}

export function* againstArguments(values: Values, boot: BootArguments): Generator<JointFinding> {
  for (const { key, value, argument } of boot.settings) {
    const own = parseSysctlValue(values.get(key) ?? value).text;
    const isComparable = [own, value].every((one) => /^\w+$/.test(one));
    if (!isComparable || (amountIn(own) ?? own) === (amountIn(value) ?? value)) continue;
    const message = `${quoteKey(key)} is set to ${quote(own)}, and the kernel argument ${quote(argument)} is the same setting, so one of them has no effect; keep one`;
    yield joint([key], 'CancellingSysctls', message);
  }
  for (const [key, value] of values) if (key.includes('nr_hugepages')) yield* againstPools(key, value, boot);
}

/** To add pages to those of the boot is no conflict. */
function* againstPools(key: string, value: string, { pools, hugePageKb }: BootArguments): Generator<JointFinding> {
  const { operator, text } = parseSysctlValue(value);
  const pool = pools.find((one) => one.key === settingNameOf(key, hugePageKb));
  const freed = pool && operator !== '>' ? Number(pool.value) - (amountIn(value) ?? Infinity) : 0;
  if (pool && freed > 0) {
    const message = `${quoteKey(key)} is set to ${quote(text)}, which frees ${freed} of the huge pages that the kernel argument ${quote(pool.argument)} reserves; keep one`;
    yield joint([key, pool.key], 'CancellingSysctls', message);
  }
  // What is too much at the usual size has been said of the key alone.
  const harm = hugePageKb === usualHugePageKb || harmOf(key, value) ? undefined : harmOf(key, value, hugePageKb);
  if (harm !== undefined) {
    const message = `${key} is ${quote(text)}, and default_hugepagesz makes each page ${hugePageKb} kB: ${harm}`;
    yield joint([key], 'HarmfulValue', message);
  }
}
