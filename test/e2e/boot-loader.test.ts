// Kernel arguments through a real GRUB and real reboots. The tests follow one node, in order.
import { beforeAll, expect, it } from 'vitest';
import { BareNode } from './rig/bare-node.js';
import { NODE } from './rig/network.js';
import { slowly } from './rig/slowly.js';

const TAINT = 'tunebridge.dev/untuned';
/** With what a shell and GRUB would each take for their own. */
const ARGUMENTS = 'hugepages=16 skew_tick=1 test.a=$(halt);halt test.b="two words"';
const AS_BOOTED = 'hugepages=16 skew_tick=1 test.a=$(halt);halt "test.b=two words"';
const CHECKSUMS = 'find /boot/grub/grub.cfg /etc/default /etc/grub.d -type f | sort | xargs sha256sum';

const GRUB_DEFAULTS = `GRUB_TIMEOUT=0
GRUB_TERMINAL=serial
GRUB_CMDLINE_LINUX="rw console=ttyS0 mitigations=off"
GRUB_CMDLINE_LINUX_DEFAULT=quiet
`;

let node: BareNode;
let untouched: string;

const run = (script: string): Promise<string> => node.guest.run(script);
const startAgent = (): Promise<void> => node.startAgent('--write-kernel-arguments', `--startup-taint=${TAINT}`);
const isRebootAsked = async (): Promise<boolean> => (await run('ls /var/run/')).includes('reboot-required');
const taints = async (): Promise<string> => JSON.stringify((await node.server.admin.get('Node', NODE)).spec);

/** Waits until the Profile says this of the present boot. */
async function reports(text: string): Promise<void> {
  const bootId = await node.guest.bootId();
  await slowly(async () => {
    const [profile] = await node.server.admin.list('Profile');
    expect(JSON.stringify(profile?.status.conditions)).toContain(text);
    expect(profile?.metadata.annotations?.['tunebridge.dev/boot-id']).toBe(bootId);
  });
}

beforeAll(async () => {
  node = await BareNode.start();
  await node.guest.write('/etc/default/grub', GRUB_DEFAULTS);
  // The file system takes the whole disk, which leaves GRUB only a list of blocks.
  await run('grub-install --force /dev/vda; update-grub');
  untouched = await run(CHECKSUMS);
});

it('writes the arguments, asks for a reboot, and keeps them when a kernel is installed', async () => {
  await startAgent();
  await node.tune('huge', `[bootloader]\ncmdline=${ARGUMENTS}`);
  await node.server.admin.mergePatch('Node', NODE, { spec: { taints: [{ key: TAINT, effect: 'NoSchedule' }] } });
  await reports('stays: reboot pending');
  expect(await isRebootAsked()).toBe(true);
  await run('systemctl stop agent; DEB_MAINT_PARAMS=configure /etc/kernel/postinst.d/zz-update-grub "$(uname -r)"');
  expect(await run('cat /boot/grub/grub.cfg')).toContain('quiet hugepages=16');
});

it('keeps the previous entry bootable, and does not ask again when that is booted', async () => {
  await run("grub-reboot 'tunebridge-previous>0'");
  await node.bootFromDisk();
  expect(await run('cat /proc/cmdline')).toMatch(/^BOOT_IMAGE=.* quiet$/);
  await startAgent();
  await reports('no other reboot is asked for');
  expect(await isRebootAsked()).toBe(false);
  expect(await taints()).toContain(TAINT);
});

it('boots with the arguments, and then lets pods onto the node', async () => {
  await node.guest.reboot();
  expect((await run('cat /proc/cmdline')).split(' quiet ')[1]).toBe(AS_BOOTED);
  expect(await run('cat /proc/sys/vm/nr_hugepages')).toBe('16');
  await startAgent();
  await reports('is applied');
  await slowly(async () => expect(await taints()).not.toContain(TAINT));
  expect(await isRebootAsked()).toBe(false);
});

it('undoes it exactly when they leave the profile, and boots without them', async () => {
  await node.untune();
  await reports('reboot pending: the running kernel still has hugepages=16');
  expect(await run(CHECKSUMS)).toBe(untouched);
  expect(await isRebootAsked()).toBe(true);
  await node.guest.reboot();
  expect(await run('cat /proc/cmdline')).toMatch(/^BOOT_IMAGE=.* quiet$/);
  await startAgent();
  await reports('no rule matches');
});
