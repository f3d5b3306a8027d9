import { realpathSync } from 'node:fs';
import { expect, it } from 'vitest';
import { HostRoot } from '../../../src/host/root.js';

it("follows this machine's own /sys and /proc/sys as the kernel does, and still sees where a path leaves them", () => {
  const root = new HostRoot('/');
  const device = realpathSync('/sys/class/net/lo');
  expect(device).not.toBe('/sys/class/net/lo');
  const leadsTo = {
    '/sys/class/net/lo/mtu': `${device}/mtu`,
    '/sys/class/net/lo/absent/too': `${device}/absent/too`,
    '/sys/class/net/lo/../lo//mtu': `${device}/mtu`,
    '/proc/sys/kernel/ostype': '/proc/sys/kernel/ostype',
    '/proc/sys/kernel/../../../absent': '/absent',
    '/sys/../absent': '/absent',
  };
  for (const [path, real] of Object.entries(leadsTo)) expect(root.resolve(path), path).toBe(real);
  expect(['/proc/sys/kernel/ostype', '/sys/class/net/lo/absent'].map((path) => root.peek(path))).toEqual([
    'Linux',
    undefined,
  ]);
});
