import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { matcherFor } from '../../../src/tuned/loader/regex.js';
import { startAgent } from './rig.js';

const policy = (n: number) => `/sys/class/scsi_host/host${n}/link_power_management_policy`;

function plug(host: ScratchHost, n: number): void {
  const path = `/sys/devices/ata${n}/host${n}`;
  host.write(`${path}/uevent`, 'DEVTYPE=scsi_host');
  host.link(`${path}/subsystem`, '/sys/bus/scsi');
  host.link(`/sys/bus/scsi/devices/host${n}`, path);
  host.write(policy(n), 'max_performance');
}

function hostWith(count: number) {
  const host = new ScratchHost({ '/run/udev/data/+scsi:host1': 'I:1\nE:ID_MODEL=fast disk\nG:old\nG:db\nQ:db' });
  for (let n = 0; n < count; n++) plug(host, n);
  const policies = () => [0, 1, 2].map((n) => host.read(policy(n))?.replace(/_.*/, '') ?? '-').join(' ');
  return { host, policies };
}

test.for([
  ['', 'min min min'],
  ['devices=host0, host2', 'min max min'],
  ['devices=!host[01]', 'max max min'],
  ['devices=host*, !${skip}\n[variables]\nskip=', 'min min min'],
  ['devices=host* !host2', 'min min max'],
  ['devices_udev_regex=^ID_MODEL=fast', 'max min max'],
  ['devices_udev_regex=^TAGS=:old:db:$', 'max min max'],
  ['devices_udev_regex=^CURRENT_TAGS=:db:$', 'max min max'],
  ['devices_udev_regex=^USEC_INITIALIZED=1$', 'max min max'],
  ['devices_udev_regex=^DEVPATH=/devices/ata(?!1)', 'min max min'],
  ['devices_udev_regex=^DEVPATH=/devices/ata2/.*\\nDEVTYPE=scsi_host$', 'max max min'],
  ['[first]\ntype=scsi_host\npriority=-1\ndevices=host1', 'min max min'],
  ['devices=host0\n[rest]\ntype=scsi_host\nalpm=medium_power', 'min medium medium'],
])('a section with %j gives %s', async ([lines, expected]) => {
  const { host, policies } = hostWith(3);
  const { diagnostics } = await (await startAgent(host)).tune(`[scsi_host]\nalpm=min_power\n${lines}`);
  expect([diagnostics, policies()]).toEqual([[], expected]);
});

test('a final look-ahead that forbids words answers as a backtracking engine does', () => {
  const text = (minLength: number) => fc.string({ unit: fc.constantFrom('a', 'b', '-', '='), minLength, maxLength: 4 });
  const word = fc.tuple(text(1), fc.constantFrom('', '.*')).map((parts) => parts.join(''));
  const start = fc.constantFrom('', '^', '=', '^a+', 'b|^=');
  fc.assert(
    fc.property(start, fc.array(word, { minLength: 1, maxLength: 3 }), text(0), (before, words, subject) => {
      const pattern = `${before}(?!${words.join('|')})`;
      expect(matcherFor(pattern)?.(subject)).toBe(new RegExp(pattern).test(subject));
    }),
    { numRuns: 500, seed: 1 },
  );
});

test('two sections with one key are reported apart, and a slip in one restores nothing', async () => {
  const { host, policies } = hostWith(2);
  const { tune } = await startAgent(host);
  const first = (alpm: string) => `[a]\ntype=scsi_host\ndevices=host0\nalpm=${alpm}`;
  const others = '[b]\ntype=scsi_host\ndevices=host1\nalpm=medium_power\n[c]\ntype=scsi_host\nalpm=min_power';
  const outcomes = async (text: string) => (await tune(text)).settings.map(({ id, state, live }) => [id, state, live]);
  const rest = [
    ['[b] alpm', 'held', 'medium_power'],
    ['[c] alpm', 'skipped', undefined],
  ];
  expect(await outcomes(`${first('min_power')}\n${others}`)).toEqual([['[a] alpm', 'held', 'min_power'], ...rest]);
  expect(await outcomes(`${first('min_pwer')}\n${others}`)).toEqual([['[a] alpm', 'failed', undefined], ...rest]);
  await tune(first('min_pwer'));
  expect(policies()).toBe('min max -');
});

test.for([
  'device=host0',
  'udev_regex=ata0',
  'uname_regexp=arm',
  'enable=false',
  'devices=! host1',
  'devices=host[^1]',
  'devices=host*,!${others}',
  'devices=!${f:strip: host1,host2}',
])('the filter %s is an error, and no device changes, in its section or a later one', async (filter) => {
  const { host, policies } = hostWith(3);
  const { tune } = await startAgent(host);
  const profile = (line: string) =>
    `[variables]\nothers=host1,host2\n[scsi_host]\nalpm=min_power\n${line}\n[rest]\ntype=scsi_host\nalpm=medium_power`;
  await tune(profile('devices=host0'));
  const { errors, warnings } = await tune(profile(filter));
  expect([errors, warnings, policies()]).toEqual([[expect.stringContaining('line 5')], [], 'min medium medium']);
});

test.for(['[scsi_hots]', '[scsi_host]\ntype=scsi', '[vm]', '[main]'])(
  'keys that a slip puts under %j stay as they are, until they leave',
  async (header) => {
    const { host, policies } = hostWith(1);
    host.write('vm.swappiness', 60);
    await (await startAgent(host)).tune('[scsi_host]\nalpm=min_power\n[sysctl]\nvm.swappiness=10');
    for (const _ of [1, 2]) {
      const { errors } = await (await startAgent(host)).tune(`${header}\nalpm=min_power\nvm.swappiness=10`);
      expect([errors.length > 0, policies(), host.read('vm.swappiness')]).toEqual([true, 'min - -', '10']);
    }
    await (await startAgent(host)).tune(header);
    expect([policies(), host.read('vm.swappiness')]).toEqual(['max - -', '60']);
  },
);

test('a key that only qualifies others is in effect', async () => {
  const { settings } = await (await startAgent(new ScratchHost())).tune('[scheduler]\nps_blacklist=pmd');
  expect(settings).toMatchObject([{ key: 'ps_blacklist', state: 'held' }]);
});

test('missing hardware is only a note, and a device that appears is tuned, with no server, and restored', async () => {
  const { host, policies } = hostWith(0);
  const { diagnostics, settings } = await (await startAgent(host)).tune('[scsi_host]\nalpm=min_power');
  expect([diagnostics, settings]).toMatchObject([[], [{ state: 'skipped', why: expect.stringContaining('nothing') }]]);
  plug(host, 0);
  const agent = await startAgent(host);
  await agent.offline();
  expect(policies()).toBe('min - -');
  await agent.tune(undefined);
  expect(policies()).toBe('max - -');
});

test.for(['alpm=min_pwer', 'devices=${nothing}', 'devices_udev_regex=(?=a)'])(
  'the slip %j is an error that restores nothing',
  async (line) => {
    const { host, policies } = hostWith(2);
    const { tune } = await startAgent(host);
    await tune('[scsi_host]\nalpm=min_power');
    const { errors } = await tune(`[scsi_host]\nalpm=min_power\n${line}`);
    expect([errors.length, policies()]).toEqual([1, 'min min -']);
  },
);

test("a key that the node lacks is a note in a stock profile, and an error in the admin's own text", async () => {
  const host = new ScratchHost({ '/usr/lib/tuned/base/tuned.conf': '[sysfs]\n/sys/module/nvme_core/parameters/x=1' });
  const { diagnostics } = await (await startAgent(host)).tune('[main]\ninclude=base\n[sysctl]\nvm.absent=1');
  expect(diagnostics).toMatchObject([{ severity: 'error', key: 'vm.absent' }]);
});
