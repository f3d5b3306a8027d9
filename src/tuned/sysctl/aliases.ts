/** Settings that the kernel shows under more than one name. */
import { sysctlAt } from './conf.js';

/** Each other name, and the sysctl that it stands for. */
const otherNames: ReadonlyMap<string, string> = new Map([
  ['net.ipv4.conf.all.forwarding', 'net.ipv4.ip_forward'],
  ['net.nf_conntrack_max', 'net.netfilter.nf_conntrack_max'],
  ['/sys/module/nf_conntrack/parameters/hashsize', 'net.netfilter.nf_conntrack_buckets'],
  ['user.max_fanotify_groups', 'fs.fanotify.max_user_groups'],
  ['user.max_fanotify_marks', 'fs.fanotify.max_user_marks'],
  ['user.max_inotify_instances', 'fs.inotify.max_user_instances'],
  ['user.max_inotify_watches', 'fs.inotify.max_user_watches'],
  ['vm.nr_hugepages_mempolicy', 'vm.nr_hugepages'],
]);

const otherKeys: ReadonlyMap<string, string> = new Map(
  [...otherNames].flatMap(([other, key]): [string, string][] =>
    other.startsWith('/')
      ? []
      : [
          [other, key],
          [key, other],
        ],
  ),
);
const aliased: ReadonlySet<string> = new Set([...otherNames.values(), 'vm.nr_overcommit_hugepages']);

/** Each size of huge page has these files. Those of the default size are also the keys of `vm` with their names. */
const poolFile = /^\/sys\/kernel\/mm\/hugepages\/hugepages-(\d+)kB\/(nr_\w+)$/;

/** The default size of a huge page on x86, and on Arm with pages of 4K. */
export const usualHugePageKb = 2048;

/**
 * One name for a setting, whichever file or key leads to it: a sysctl's key, or else a path under `/sys`. Without the
 * default size of a huge page, each pool under `/sys` is a setting of its own.
 */
export function settingNameOf(keyOrPath: string, hugePageKb?: number): string {
  const size = hugePageKb && poolSizeKbOf(keyOrPath);
  const isOfDefaultPool = size !== undefined && size === hugePageKb;
  const name = isOfDefaultPool ? keyOrPath.replace(poolFile, 'vm.$2') : (sysctlAt(keyOrPath) ?? keyOrPath);
  return otherNames.get(name) ?? name;
}

/** The size of page that a file is about, if that decides whether it is a sysctl too. */
export function poolSizeKbOf(path: string): number | undefined {
  const digits = poolFile.exec(path)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** `name` is as `settingNameOf` gives it. */
export function hasOtherNames(name: string): boolean {
  return aliased.has(name);
}

/** The other sysctl for the same setting. */
export function otherKeyOf(key: string): string | undefined {
  return otherKeys.get(key);
}
