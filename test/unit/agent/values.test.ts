import { expect, test } from 'vitest';
import { valueIn } from '../../../src/agent/backends/sysfs.js';
import { correctionFor } from '../../../src/agent/engine/values.js';

test.each([
  ['4096 87380 6291456', '4096\t87380\t6291456'],
  ['0x10', '16'],
  ['010', '8'],
  ['4', '4\t4\t1\t7'],
  ['f', '00000000,0000000f'],
  ['10', '00000010'],
  ['00000030', '30'],
  ['00000000,00001111', '1111'],
  ['1002,1000,1001,8080', '1000-1002,8080'],
  ['1', 'Y'],
  ['true', 'Y'],
  ['0', 'false'],
  ['8G', '8589934592'],
  ['bbr cubic reno', 'reno cubic bbr'],
  ['HRTICK', 'PLACE_LAG HRTICK NO_DOUBLE_TICK '],
  ['bbr', 'bbr'],
  ['', ''],
  ['>131072', '4194304'],
  ['>10', '10'],
  ['<10', '-1'],
  ['18446744073692774399', '18446744073692774399'],
])('%j holds where the kernel says %j', (wanted, found) => {
  expect(correctionFor(wanted, found)).toBeUndefined();
});

test.each([
  ['010', '10', '010'],
  ['4 4', '4', '4 4'],
  ['8', '00000010', '8'],
  ['00000010', '8', '00000010'],
  ['1000,1002', '1000-1002', '1000,1002'],
  ['0', 'Y', '0'],
  ['maybe', 'N', 'maybe'],
  ['8M', '8589934592', '8M'],
  ['bbr cubic', 'reno cubic bbr', 'bbr cubic'],
  ['HRTICK', 'PLACE_LAG NO_HRTICK ', 'HRTICK'],
  ['', '80', ''],
  ['>131072', '32768', '131072'],
  ['< 10', '60', '10'],
  ['18446744073692774398', '18446744073692774399', '18446744073692774398'],
])('%j differs from %j, and %j is written', (wanted, found, write) => {
  expect(correctionFor(wanted, found)).toBe(write);
});

test.each([
  ['>many', '1'],
  ['>1', ''],
  ['>1', '4 4'],
])('the floor %j cannot be compared with %j', (wanted, found) => {
  expect(correctionFor(wanted, found)).toBeInstanceOf(Error);
});

test.each([
  ['/sys/block/sda/queue/scheduler', 'mq-deadline [none] kyber', 'none'],
  ['/sys/kernel/debug/sched/preempt', 'none (voluntary) full ', 'voluntary'],
  ['/sys/bus/pci/devices/0/driver_override', '(null)', ''],
  ['/sys/class/net/eth0/ifalias', 'uplink (left)', 'uplink (left)'],
  ['/proc/sys/kernel/core_pattern', 'core [%p]', 'core [%p]'],
])('%s, showing %j, holds %j', (path, text, value) => {
  expect(valueIn(path, `${text}\n`)).toBe(value);
});
