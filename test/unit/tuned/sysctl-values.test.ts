import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { checkSysctlsTogether } from '../../../src/tuned/sysctl/cancelling.js';
import { checkSysctl } from '../../../src/tuned/sysctl/check.js';
import { catalogue } from '../../../src/tuned/sysctl/lookup.js';

const faults = (key: string, value: string) => checkSysctl(key, value).filter(({ severity }) => severity !== 'note');
const fault = (severity: string, reason: string, words: string) => ({
  severity,
  reason,
  message: expect.stringContaining(words),
});

const rmem = 'net.ipv4.tcp_rmem';
const ports = 'net.ipv4.ip_local_port_range';
const reserved = 'net.ipv4.ip_local_reserved_ports';

it.each([
  ['vm.swappiness', '200'],
  ['vm.swappiness', '"10"'],
  ['vm.swappiness', '0x10'],
  ['vm.swappiness', '01'],
  ['vm.swappiness', '<500'],
  ['kernel.pid_max', '>131072'],
  ['kernel.pid_max', '"> 100"'],
  ['kernel.sched_rt_runtime_us', '-1'],
  ['kernel.shmmax', '18446744073692774399'],
  ['kernel.printk', '4'],
  ['kernel.core_pattern', '|/bin/sh -c "a ; b" $0 %p'],
  ['kernel.core_pattern', ''],
  [rmem, '4096\t87380  6291456'],
  [rmem, '4096\n87380\n6291456'],
  [reserved, ''],
  [reserved, '80,8000-8080'],
  ['net.ipv4.ping_group_range', '1 0'],
  ['net.ipv4.tcp_congestion_control', 'in_house'],
  ['net.core.rps_default_mask', 'ff,00000001'],
])('accepts %s=%j', (key, value) => {
  expect(faults(key, value)).toEqual([]);
});

it.each([
  ...[
    '10 ; databases',
    '10#x',
    '10 // x',
    '10;',
    "'10'",
    '\u201c10\u201d',
    '""10""',
    '"10',
    '10.0',
    '10%',
    '+10',
    '= 10',
  ]
    .concat(['10\u00a0', '\uff11\uff10', '1O', '10 20', '10 (default 60)', '10\nvm.dirty_ratio=5'])
    .map((value) => ['vm.swappiness', value, '10']),
  ['vm.swappiness', '08', '8'],
  ['vm.swappiness', '>=10', '>10'],
  ['vm.swappiness', '=>10', '>10'],
  ['vm.swappiness', '>0x10', '>16'],
  ['net.ipv4.ip_forward', 'true', '1'],
  ['net.ipv4.ip_forward', 'Off', '0'],
  ['net.core.rmem_max', '64k', '65536'],
  ['net.core.rmem_max', '16 MiB', '16777216'],
  ['net.core.rmem_max', '16*1024', '16384'],
  ['vm.min_free_kbytes', '1G', '1048576'],
  ['net.ipv4.tcp_keepalive_time', '5m', '300'],
  ['vm.dirty_expire_centisecs', '30s', '3000'],
  ...['1,000,000', '1_000_000', '1 000 000', '1.000.000', '1e6'].map((value) => ['fs.file-max', value, '1000000']),
  ['fs.file-max', '1.048576e+06', '1048576'],
  ...['4096,87380,6291456', '[4096, 87380, 6291456]', '4k 87380 6M', '4,096 87,380 6,291,456', '>4096 87380 6291456']
    .concat(['4096\u00a087380\u00a06291456', '4096 87380 6291456 1', '4096\\t87380\\t6291456'])
    .map((value) => [rmem, value, '4096 87380 6291456']),
  [ports, '1024-65000', '1024 65000'],
  [ports, '65000 1024', '1024 65000'],
  [reserved, '80 443', '80,443'],
  [reserved, '90-80', '80-90'],
  ['net.ipv4.tcp_congestion_control', "'bbr'", 'bbr'],
  ['net.core.default_qdisc', 'fq-codel', 'fq_codel'],
  ['kernel.printk_devkmsg', 'ratelimt', 'ratelimit'],
  ['net.core.rps_default_mask', '0xff', 'ff'],
])('refuses %s=%j and names %j', (key, value, meant) => {
  expect(faults(key, value)).toEqual([fault('error', 'InvalidSysctlValue', `did you mean "${meant}"?`)]);
});

it.each([
  ['vm.swappiness', '201', 'from 0 to 200'],
  ['vm.swappiness', '>201', 'out of range'],
  ['vm.swappiness', '10.5', 'whole number'],
  ['vm.swappiness', '', 'missing'],
  ['vm.swappiness', '{{ x }}', 'template'],
  ['vm.swappiness', '<no value>', 'template'],
  ['vm.swappiness', '$VAR', 'variable'],
  ['vm.dirty_bytes', '10%', 'vm.dirty_ratio'],
  ['vm.dirty_bytes', '100', 'two pages'],
  ['vm.nr_hugepages', '2G', 'no units'],
  ['net.core.rmem_max', '2147483648', 'to 2147483647'],
  [reserved, '70000', 'out of range'],
])('refuses %s=%j without guessing', (key, value, words) => {
  expect(faults(key, value)).toEqual([fault('error', 'InvalidSysctlValue', words)]);
  expect(faults(key, value)[0]?.message).not.toContain('did you mean');
});

it.each([
  ['vm.swappiness', '010', 'reads 8; did you mean "10"?'],
  [rmem, '4096 87380', '2 of 3'],
  [rmem, '87380 4096 6291456', 'lowest to highest'],
  ['net.ipv4.conf.all.rp_filter', '3', 'from 0 to 2'],
  ['net.ipv4.tcp_congestion_control', 'cubik', '"cubic"'],
  ['kernel.core_pattern', "'core.%p'", '"core.%p"'],
  ['vm.dirty_bytes', '0', 'vm.dirty_ratio'],
  ['vm.drop_caches', '3', 'one-off'],
])('doubts %s=%j', (key, value, words) => {
  expect(faults(key, value)).toEqual([fault('warning', 'SurprisingSysctlValue', words)]);
});

it('only warns of a mistyped value for an unknown key', () => {
  expect(faults('vendor.knob', '10 ; why')[1]).toEqual(fault('warning', 'SurprisingSysctlValue', '"10"'));
  expect(faults('vendor.knob', 'on')).toHaveLength(1);
  expect(faults('vendor.knob', '1,200')).toHaveLength(1);
});

const pieces = [...' \n\t"\'.,;:#-_+*/\\<>=%$[]{}019ekMx\u00a0\u200b'.split(''), '1e99', '0x', 'net.ipv4.conf.', 'vm.'];
const noise = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fc.constantFrom(...pieces), maxLength: 12 }));
const anyKey = fc.oneof(noise, fc.constantFrom(...catalogue.map(({ pattern }) => pattern.replace('*', 'all'))));

it('never throws, and gives short messages on one line', () => {
  fc.assert(
    fc.property(anyKey, noise, (key, value) => {
      checkSysctlsTogether([
        { key: 'vm.dirty_ratio', value },
        { key: 'vm.dirty_bytes', value },
        { key, value },
      ]);
      for (const { message } of checkSysctl(key, value)) expect(message).toMatch(/^.{1,1500}$/);
    }),
    { seed: 1729, numRuns: 20_000 },
  );
});

it('is quick and brief on a megabyte of key or value', () => {
  const keys = ['vm.swappiness', rmem, reserved, 'kernel.core_pattern', 'net.core.default_qdisc', 'vendor.knob'];
  for (const piece of ['1', ' ', '1 ', '1,', '.', 'a/', '"']) {
    const huge = `1${piece.repeat(500_000)}x`;
    const findings = [...keys.flatMap((key) => checkSysctl(key, huge)), ...checkSysctl(`net.ipv4.conf.${huge}`, '1')];
    for (const { message } of findings) expect(message.length).toBeLessThan(500);
  }
}, 20_000);
