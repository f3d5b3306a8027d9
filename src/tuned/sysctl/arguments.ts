/** What kernel arguments set that a profile's keys can set too. */
import sum from 'lodash/sum.js';
import { splitArguments } from '../../api/kernel-arguments.js';
import { bytesOf } from '../cmdline/values.js';
import { settingNameOf, usualHugePageKb } from './aliases.js';
import { settingOfParameter } from './harm.js';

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

interface Word {
  readonly name: string;
  readonly value: string;
  readonly argument: string;
}

/** No kernel reads further. */
const maxLength = 4096;

const onOrOff = { 0: '0', 1: '1' };

/** By argument, its setting, and what its words stand for where it does not take the setting's own. */
const namesakes = new Map<string, readonly [key: string, values?: Readonly<Record<string, string>>]>([
  ['transparent_hugepage', ['/sys/kernel/mm/transparent_hugepage/enabled']],
  ['numa_balancing', ['kernel.numa_balancing', { disable: '0', enable: '1' }]],
  ['nmi_watchdog', ['kernel.nmi_watchdog', onOrOff]],
  ['hung_task_panic', ['kernel.hung_task_panic']],
  ['softlockup_panic', ['kernel.softlockup_panic']],
]);

export function readArguments(cmdline = ''): BootArguments {
  const all = splitArguments(cmdline.slice(0, maxLength));
  const words = all.slice(0, all.includes('--') ? all.indexOf('--') : undefined).map(wordOf);
  const chosen = words.find(({ name }) => name === 'default_hugepagesz');
  const hugePageKb = chosen ? sizeKbOf(chosen) : usualHugePageKb;
  const settings = words.flatMap(settingOf);
  return {
    settings: settings.filter((one) => settings.findLast(({ key }) => key === one.key) === one),
    pools: poolsOf(words, hugePageKb),
    hugePageKb,
    extendsIpc: words.some(({ name }) => name === 'ipcmni_extend'),
  };
}

/** To the kernel, `-` in a name is `_`, except in a sysctl's. */
function wordOf(argument: string): Word {
  const [, name = '', value = ''] = /^([^=]*)=?([^]*)$/.exec(argument.replaceAll('"', '')) ?? [];
  return { name: /^sysctl[./]/.test(name) ? name : name.replaceAll('-', '_'), value, argument };
}

function settingOf({ name, value: written, argument }: Word): BootSetting | [] {
  const [key, values] = /^sysctl[./]/.test(name) ? [settingOfParameter(name)] : (namesakes.get(name) ?? []);
  const value = values ? Object.entries(values).find(([word]) => word === written)?.[1] : written;
  return key === undefined || !value ? [] : { key, value, argument };
}

function sizeKbOf({ value }: Word): number | undefined {
  const bytes = bytesOf(value);
  return bytes ? bytes / 1024 : undefined;
}

/** Each `hugepages` counts pages of the size that was named last, in all or by NUMA node. The first for a size holds. */
function poolsOf(words: readonly Word[], hugePageKb: number | undefined): BootSetting[] {
  const pools = new Map<string, BootSetting>();
  let key: string | undefined = 'vm.nr_hugepages';
  for (const word of words) {
    const { name, value, argument } = word;
    if (name === 'default_hugepagesz') key = 'vm.nr_hugepages';
    if (name === 'hugepagesz') {
      const sizeKb = sizeKbOf(word);
      key = sizeKb
        ? settingNameOf(`/sys/kernel/mm/hugepages/hugepages-${sizeKb}kB/nr_hugepages`, hugePageKb)
        : undefined;
    }
    if (name !== 'hugepages' || key === undefined || pools.has(key)) continue;
    const count = sum(value.split(',').map((part) => Number(/^(?:\d+:)?(\d+)$/.exec(part)?.[1])));
    pools.set(key, { key, value: String(count || 0), argument });
  }
  return [...pools.values()];
}
