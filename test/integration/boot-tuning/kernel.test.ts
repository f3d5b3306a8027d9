import { existsSync, readlinkSync } from 'node:fs';
import { delimiter } from 'node:path';
import { expect, it } from 'vitest';
import { parseSysctlConf } from '../../../src/tuned/sysctl/conf.js';
import { needPrivateKernel } from '../../support/agent.js';
import { tuned } from '../../support/tuning-files.js';
import { admit, sourceOf } from '../../unit/boot-tuning/rig.js';

const held = {
  'net.core.somaxconn': '1234',
  'net.ipv4.tcp_rmem': '4096 87380 6291456',
  'net.ipv4.conf.eth0/100.rp_filter': '2',
  'net.ipv4.conf.eth0/100.forwarding': '0',
  'net.ipv4.ip_forward': '1',
};
const systemdSysctl =
  ['/usr/lib/systemd', ...(process.env.PATH ?? '').split(delimiter)]
    .map((folder) => `${folder}/systemd-sysctl`)
    .find((path) => existsSync(path)) ?? 'systemd-sysctl';

it.each([
  ['sysctl -p', ['sysctl', '-p'], {}],
  [
    'systemd-sysctl, which survives lines that fail,',
    [systemdSysctl],
    { 'net.ipv4.conf.absent.rp_filter': '1', 'net.ipv4.conf.eth0/100.no_such_key': '1' },
  ],
])('the real %s accepts the file, and the kernel then holds its values', async (_, [program, ...flags], failing) => {
  const kernel = await needPrivateKernel();
  const lines = Object.entries({ ...held, ...failing }).map(([key, value]) => `${key}="${value}"`);
  const text = 'net.core.somaxconn = 32768\nnet.ipv4.tcp_fin_timeout = 17';
  const { file, warnings } = await admit([sourceOf(tuned(['[sysctl]', ...lines].join('\n')))], { text });
  expect(warnings).toEqual([]);
  kernel.host.write('/general.conf', file);
  await kernel.run('ip', 'link', 'add', 'eth0.100', 'type', 'veth', 'peer', 'name', 'p0');

  // These programs write to /proc/sys itself, where only net.* is private to the namespace.
  expect(parseSysctlConf(file).filter(({ key }) => !/^net\.(?:core\.somaxconn$|ipv4\.)/.test(key))).toEqual([]);
  expect(await kernel.run('readlink', '/proc/self/ns/net')).not.toBe(readlinkSync('/proc/self/ns/net'));
  await kernel.run(program!, ...flags, kernel.host.path('/general.conf'));

  for (const [key, value] of Object.entries({ ...held, 'net.ipv4.tcp_fin_timeout': '17' }))
    expect([key, (await kernel.sysctl(key)).replaceAll('\t', ' ')]).toEqual([key, value]);
});
