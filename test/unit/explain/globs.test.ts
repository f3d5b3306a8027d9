import { expect, test } from 'vitest';
import { narrowTo } from '../../../src/explain/key.js';
import { flatten } from '../../../src/tuned/layers/stack.js';
import { builtInPlugins } from '../../../src/tuned/plugins/registry.js';
import { explained, tuned } from './questions.js';

const filterOf = (name: string) => `net.ipv4.conf.${name}.rp_filter`;
const requestsOf = (name: string) => `/sys/block/${name}/queue/nr_requests`;
const profile = `[sysctl]\n${filterOf('eth1')}=1\n[sysfs]\n${requestsOf('sd*')}=4\n${requestsOf('sda')}=8`;
const sysctls = {
  [filterOf('*')]: '2',
  [`-${filterOf('lxc*')}`]: '0',
  [`-${filterOf('all')}`]: '',
  [filterOf('eth0')]: '0',
};
const layers = flatten([{ name: 'global', sysctls }], 'w').map((one) => ({ ...one, place: {} }));
const whole = explained([tuned({ p: profile })], { layers, pool: 'w' });

test.for<[string, string[], RegExp?]>([
  [filterOf('ens3'), [filterOf('*')]],
  [filterOf('eth0'), [filterOf('eth0')], /eth0.rp_filter = 0 holds/],
  [filterOf('eth1'), [filterOf('eth1')], /eth1.rp_filter = 1 holds/],
  ['net/ipv4/conf/lxc7/rp_filter', [filterOf('lxc*')], /lxc\*.rp_filter = 0 holds/],
  [filterOf('all'), [], /global scope keeps this key out/],
  [requestsOf('sda'), [requestsOf('sda')], /sda\/queue\/nr_requests = 8 holds/],
  [filterOf('eth*'), [filterOf('*'), filterOf('eth0'), filterOf('eth1')]],
])('%s is decided by %j', ([asked, holding, why]) => {
  const settings = Object.values(narrowTo(whole, asked, builtInPlugins).sections).flatMap((one) => Object.entries(one));
  expect(settings.flatMap(([key, { inEffect }]) => (inEffect ? key : [])).toSorted()).toEqual(holding);
  expect(settings.flatMap(([, one]) => one.why ?? [])).toEqual(why ? [expect.stringMatching(why)] : []);
});
