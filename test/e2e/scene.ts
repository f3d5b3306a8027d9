import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect } from 'vitest';
import { REPO_ROOT } from '../../hack/lib/tunebridge.js';
import type { Cluster } from './rig/cluster.js';
import type { Guest } from './rig/guest.js';
import { NODE } from './rig/network.js';
import { slowly } from './rig/slowly.js';

export const TARGET = 'openshift-cluster-node-tuning-operator';
export const SOURCE = 'test/e2e/tuning.yaml';

/** What tuning.yaml comes to on the guest, by file. */
export const TUNED: Readonly<Record<string, string>> = {
  '/proc/sys/vm/swappiness': '7',
  '/proc/sys/vm/dirty_bytes': '67108864',
  '/proc/sys/vm/dirty_ratio': '0',
  '/proc/sys/vm/max_map_count': '2000000',
  '/proc/sys/kernel/pid_max': '262144',
  '/proc/sys/kernel/shmmni': '8192',
  '/proc/sys/kernel/domainname': 'tuned',
  '/proc/sys/kernel/core_pattern': String.raw`/var/crash/core %e\n$HOME.%p`,
  '/proc/sys/user/max_time_namespaces': '100',
  '/proc/sys/net/core/somaxconn': '8192',
  '/proc/sys/net/ipv4/tcp_rmem': '4096\t87380\t16777216',
  '/proc/sys/net/ipv4/tcp_congestion_control': 'bbr',
  '/sys/kernel/mm/transparent_hugepage/enabled': 'always madvise [never]',
  '/sys/block/vda/queue/read_ahead_kb': '512',
  '/sys/block/vdb/queue/read_ahead_kb': '512',
  '/sys/module/nbd/parameters/nbds_max': '2',
};

export function repoFile(path: string): string {
  return readFileSync(join(REPO_ROOT, path), 'utf8');
}

/** The shell blocks of a page, from a heading that starts so until the next heading. */
export function commandsUnder(page: string, heading: string): string {
  const [section = ''] =
    repoFile(page)
      .split(`\n${heading}`)[1]
      ?.split(/\n##+ /) ?? [];
  const blocks = section.match(/(?<=```sh\n)[^]*?(?=```)/g);
  if (blocks === null) throw new Error(`${page} has no commands under "${heading}"`);
  return blocks.join('');
}

/** The files of `TUNED` as they are now. */
export async function valuesOn(guest: Guest): Promise<Record<string, string | undefined>> {
  const paths = Object.keys(TUNED);
  const script = `for path in ${paths.join(' ')}; do read -r value <$path || value=absent; echo "$value"; done`;
  const lines = (await guest.run(script)).split('\n');
  return Object.fromEntries(paths.map((path, index) => [path, lines[index]]));
}

/** Matches these values after a reboot too. The kernel sizes the largest receive buffer by the pages free at boot. */
export function inAnyBoot(values: object): object {
  const path = '/proc/sys/net/ipv4/tcp_rmem';
  const [least, usual, most] = String(Reflect.get(values, path)).split('\t').map(Number);
  const isAlike = (value: string): boolean => {
    const now = value.split('\t').map(Number);
    return now[0] === least && now[1] === usual && Math.abs(Number(now[2]) - Number(most)) < 4096;
  };
  return { ...values, [path]: expect.toSatisfy(isAlike) };
}

export async function expectValues(guest: Guest, values: object): Promise<void> {
  await slowly(async () => expect(await valuesOn(guest)).toEqual(values));
}

/** Waits until the node reports no fault and no warning about this boot, and `status` agrees. */
export async function expectSynced({ server, guest, sh }: Cluster): Promise<void> {
  const bootId = await guest.bootId();
  await slowly(async () => {
    const { metadata, status } = await server.admin.get('Profile', `${TARGET}/${NODE}`);
    expect(metadata.annotations?.['tunebridge.dev/boot-id']).toBe(bootId);
    expect(status.conditions).toMatchObject([
      { type: 'Applied', status: 'True' },
      { type: 'Degraded', reason: 'AsExpected' },
    ]);
    await sh('tunebridge status');
  }, 3000);
}

/**
 * Has the kernel note every write to the files of `TUNED`, however brief. Resolves to a function that gives those
 * written so far. Each file is held open, or procfs could drop the inode that is watched.
 */
export async function watchWrites(guest: Guest): Promise<() => Promise<string[]>> {
  const paths = Object.keys(TUNED).join(' ');
  const watch = `for path in ${paths}; do exec {held}<$path; done; exec inotifywait -m -e modify --format %w ${paths}`;
  await guest.write('/root/watch', `${watch} >/root/writes 2>/root/watching`);
  await guest.run(
    'systemd-run --unit=watch bash /root/watch; until grep -qs established /root/watching; do sleep 1; done',
  );
  return async () => [...new Set((await guest.run('cat /root/writes')).match(/.+/g))];
}

/** Every path of the node's that tuning could have made or changed, with a checksum for those in /etc. */
export async function filesOn(guest: Guest): Promise<string[]> {
  const script = `
    find /etc -type f -exec cksum {} +
    find /etc /usr/local /var/lib/{tunebridge,gardener-node-agent} /run/tunebridge /run/sysctl.d -printf '%p %m %l\\n' 2>/dev/null || true`;
  return (await guest.run(script)).split('\n').toSorted();
}

/** Every object that the server can list, but for those that come and go by themselves. */
export async function objectsOn({ sh }: Cluster): Promise<string[]> {
  const names = await sh(`
    kinds=$(kubectl api-resources --verbs=list,delete -o name | grep -v ^events | paste -sd,)
    kubectl get "$kinds" -A --no-headers -o custom-columns=A:.kind,B:.metadata.namespace,C:.metadata.name`);
  const objects = names.replace(/ +/g, ' ').split('\n');
  // The kubelet makes its own Lease a while after its Node.
  return objects.filter((one) => !one.startsWith('Lease kube-node-lease ')).toSorted();
}

/** The state of the pods, and the ends of the logs, for a test that has failed. */
export async function postMortem({ guest, qemu, sh }: Cluster): Promise<string> {
  const parts = await Promise.allSettled([
    sh('kubectl get pods -A; kubectl get events -A --field-selector type=Warning | tail; kubectl get profiles -A'),
    guest.run('tail -n 12 /var/log/pods/*/*/*.log; journalctl -n 30 --no-pager'),
  ]);
  return [...parts.map((part) => (part.status === 'fulfilled' ? part.value : part.reason)), qemu.lastLines()].join(
    '\n',
  );
}

/** For a file whose tests each build on the last. */
export function stopAtFirstFailure(cluster: () => Cluster): void {
  let hasFailed = false;
  beforeEach(({ skip }) => skip(hasFailed, 'an earlier step has failed'));
  afterEach(async ({ task }) => {
    if (task.result?.state !== 'fail') return;
    hasFailed = true;
    console.error(await postMortem(cluster()));
  });
}
