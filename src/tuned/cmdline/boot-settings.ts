/** What kernel arguments set that a profile's keys can set too. */
import { splitArguments } from '../../api/kernel-arguments.js';
import type { BootArguments, BootSetting } from '../sysctl/against-arguments.js';
import { settingNameOf } from '../sysctl/aliases.js';
import { settingOfParameter } from '../sysctl/harm.js';
import { defaultPageSizeOf, pagePoolsOf, pagesIn } from './decisions.js';
import { pathOfPool } from './huge-pages.js';
import { type KernelWord, kernelWordsOf } from './words.js';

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
  const words = kernelWordsOf(cmdline.slice(0, maxLength), splitArguments);
  const pageSize = defaultPageSizeOf(words);
  const hugePageKb = pageSize && pageSize / 1024;
  const settings = words.flatMap(settingOf);
  return {
    settings: settings.filter((one) => settings.findLast(({ key }) => key === one.key) === one),
    pools: Array.from(pagePoolsOf(words), ([size, word]) => ({
      key: settingNameOf(pathOfPool(size), hugePageKb),
      value: String(pagesIn(word)),
      argument: word.text,
    })),
    hugePageKb,
    extendsIpc: words.some(({ name }) => name === 'ipcmni_extend'),
  };
}

function settingOf({ name, value: written, text }: KernelWord): BootSetting | [] {
  // A sysctl's name keeps its dashes.
  const [key, values] = /^sysctl[./]/.test(name) ? [settingOfParameter(text)] : (namesakes.get(name) ?? []);
  const value = values ? Object.entries(values).find(([word]) => word === written)?.[1] : written;
  return key === undefined || !value ? [] : { key, value, argument: text };
}
