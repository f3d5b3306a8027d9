// The catalogue against a real kernel, in a guest of its own, since the probes write to every key.
import { beforeAll, expect, it } from 'vitest';
import { isError } from '../../src/api/problem.js';
import { namespaceKindOf } from '../../src/host/namespaces.js';
import { checkSysctl } from '../../src/tuned/sysctl/check.js';
import { pathOfSysctl, sysctlAt } from '../../src/tuned/sysctl/conf.js';
import { catalogue, findSysctl } from '../../src/tuned/sysctl/lookup.js';
import { getArtifacts } from './rig/artifacts.js';
import { boot, type Guest } from './rig/guest.js';

interface KernelKey {
  readonly key: string;
  readonly isWritable: boolean;
  /** Absent if it cannot be read, or is empty. */
  readonly value?: string;
}

/** A write to these cannot be undone, or has the kernel patch itself, which can hang an emulated one. */
const UNTOUCHABLE =
  /trace|overcommit|watchdog|disabled$|kexec_load_limit|tainted|usermodehelper|lwtunnel|ns_mode|require_signatures/;

let guest: Guest;
let keys: KernelKey[];

const lines = (text: string): string[] => text.match(/.+/g) ?? [];

async function keysOf(): Promise<KernelKey[]> {
  await guest.write(
    '/root/list',
    `find /proc/sys -type f -printf '%m %p\\n' | while read -r mode path; do
       value=; read -r value 2>/dev/null <$path; echo "$mode $path $value"
     done`,
  );
  return lines(await guest.run('bash /root/list')).map((line) => {
    const [, mode = '', path = '', value] = /^(\d+) (\S+) ?(.+)?/.exec(line)!;
    return { key: sysctlAt(path)!, isWritable: /^[26]/.test(mode), value };
  });
}

/** The writes that the kernel takes and shows. Each is undone at once. */
async function taken(writes: readonly (readonly [key: string, value: string])[]): Promise<string[]> {
  const probes = writes.map(([key, value]) => `probe ${pathOfSysctl(key)} '${value}' ${key}`);
  const probe = `probe() {
    read -r was <$1; echo "$2" 2>/dev/null >$1 || return 0
    read -r now <$1; echo "$was" 2>/dev/null >$1; [[ $now != "$2" ]] || echo "$3=$2"
  }`;
  await guest.write('/root/probe', [probe, ...probes].join('\n'));
  return lines(await guest.run('bash /root/probe'));
}

beforeAll(async () => {
  ({ guest } = await boot((await getArtifacts()).guest));
  const modules = new Set(catalogue.flatMap(({ module }) => module ?? []));
  // A driver may refuse to load without its device.
  await guest.run(`modprobe --all ${[...modules].join(' ')} || true`);
  // Packages register interpreters there, under names of their own.
  keys = (await keysOf()).filter(({ key }) => !/^fs\.binfmt_misc\.(?!status$|register$)/.test(key));
  console.log(`Linux ${await guest.run('uname -r')} has ${keys.length} keys.`);
  expect(keys.length).toBeGreaterThan(1000);
});

it('knows every key of the kernel', () => {
  const reasons = (key: string) => checkSysctl(key, undefined).map(({ reason }) => reason);
  expect(keys.map(({ key }) => key).filter((key) => reasons(key).includes('UnknownSysctl'))).toEqual([]);
});

it('takes none of them for removed', () => {
  expect(keys.filter(({ key }) => findSysctl(key)?.removed)).toEqual([]);
});

it('takes no writable key for read-only', () => {
  expect(keys.filter(({ key, isWritable }) => isWritable && findSysctl(key)?.type.kind === 'readOnly')).toEqual([]);
});

it('finds no error in a value that the kernel holds and takes back', async () => {
  const refused = keys.filter(
    ({ key, value, isWritable }) => isWritable && value && findSysctl(key) && checkSysctl(key, value).some(isError),
  );
  expect(await taken(refused.map(({ key, value }) => [key, value!]))).toEqual([]);
});

it('calls no number an error that the kernel takes', async () => {
  const outside = keys.flatMap(({ key, value, isWritable }) => {
    const type = findSysctl(key)?.type;
    if (!isWritable || value === undefined || type?.kind !== 'integers' || type.fields > 1) return [];
    return [type.min - 1n, type.max + 1n].map((number) => [key, String(number)] as const);
  });
  expect(outside.length).toBeGreaterThan(1000);
  expect(await taken([['vm.swappiness', '199']])).toHaveLength(1);
  expect(await taken(outside)).toEqual([]);
});

it('knows which keys a namespace has of its own', async () => {
  // Few numbers are refused both one above and one below.
  const nudges = keys.flatMap(({ key, value = '', isWritable }) =>
    isWritable && /^-?\d+$/.test(value) && !UNTOUCHABLE.test(key)
      ? [1n, -1n].map((step) => [key, `${BigInt(value) + step}`] as const)
      : [],
  );
  const probes = [...nudges, ['kernel.domainname', 'probe'] as const].map(
    ([key, value]) => `probe ${pathOfSysctl(key)} ${value} ${key}`,
  );
  // A reader outside says what the node holds while the value is set inside.
  await guest.write('/root/outside', 'while read -r path; do read -r value <$path; echo "$value"; done');
  await guest.write(
    '/root/inside',
    `probe() {
       [[ -e $1 ]] && read -r was <$1 && echo "$2" 2>/dev/null >$1 || return 0
       read -r now <$1; echo $1; read -r nodes; echo "$was" 2>/dev/null >$1
       [[ $now == "$nodes" ]] || echo "$3" >&3
     }\n${probes.join('\n')}`,
  );
  const own = lines(
    await guest.run(`
      rm -f /root/pipe; mkfifo /root/pipe; exec 3>&1
      unshare --net --ipc --uts --pid --cgroup --time --map-root-user --fork bash /root/inside </root/pipe | bash /root/outside >/root/pipe`),
  );
  expect(own).toEqual(expect.arrayContaining(['kernel.pid_max', 'kernel.shmmni', 'net.core.somaxconn']));
  expect(own.filter((key) => namespaceKindOf(key) === undefined)).toEqual([]);
  // Pods share the node's user namespace.
  expect([...new Set(own)].filter((key) => findSysctl(key)?.pods === 'shared' && !key.startsWith('user.'))).toEqual([]);
});
