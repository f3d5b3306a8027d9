import { expect, test } from 'vitest';
import { MAIN } from '../../../hack/lib/tunebridge.js';
import { readSysctls } from '../../../src/scopes/scope.js';
import { FREQUENT_CHECKS, needPrivateKernel, newNode, started } from '../../support/agent.js';
import { generatedTuned } from '../../support/generated.js';
import { eventually, startProcess } from '../../support/index.js';

test("a real kernel's spellings, refusals and interfaces, with a floor and a default", async () => {
  const kernel = await needPrivateKernel();
  await kernel.run('ip', 'link', 'add', 'eth0.100', 'type', 'veth', 'peer', 'name', 'p0');
  const node = await newNode(kernel.host);
  const wanted = {
    'net.ipv4.tcp_rmem': '4096 87380 6291456',
    'net.ipv4.ip_local_port_range': '"2000 60000"',
    'net.ipv4.ip_local_reserved_ports': '8081,8080',
    'net.ipv4.conf.eth0/100.rp_filter': '1',
    'kernel.shmmni': '>8192',
  };
  const keys = Object.keys(wanted);
  const read = () => Promise.all(keys.map((key) => kernel.sysctl(key)));
  const originals = await read();
  const good = ['[sysctl]', ...Object.entries(wanted).map((pair) => pair.join('='))].join('\n');

  await node.tune(`${good}\nnet.core.somaxconn=many\nnet.ipv4.route.flush=1`);
  const agent = await started(startProcess(...kernel.inside(process.execPath, MAIN, ...node.args(...FREQUENT_CHECKS))));
  await node.reports(
    'Degraded=True/TunedError',
    'net.core.somaxconn: wanted "many"',
    'refuses the value',
    'net.ipv4.route.flush',
  );
  expect(await read()).toEqual(['4096\t87380\t6291456', '2000\t60000', '8080-8081', '1', '8192']);

  await node.tune(good);
  await node.reports('Applied=True/AsExpected Degraded=False/AsExpected');
  const written = agent.logs().filter(({ msg }) => msg === 'wrote a key');
  expect(written.map(({ key }) => key)).toEqual([...new Set(written.map(({ key }) => key))]);

  const { name, labels, spec } = generatedTuned(
    node.pool,
    { 'net.core.somaxconn': '>8192' },
    {},
    { 'net.ipv4.tcp_rmem': '4096 8192 16384' },
  );
  const metadata = { namespace: node.namespace, name, labels };
  await node.tune(`${good}\nnet.core.somaxconn=32768`);
  await node.server.admin.apply({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata, spec });
  await node.reports('under the layers', 'Degraded=False/AsExpected');
  expect([await kernel.sysctl('net.core.somaxconn'), (await read())[0]]).toEqual(['32768', '4096\t87380\t6291456']);
  await node.untune();
  await node.reports('no rule matches');
  await eventually(async () => expect(await kernel.sysctl('net.core.somaxconn')).toBe('8192'));
  expect((await read())[0]).toBe('4096\t8192\t16384');

  await node.untune(name);
  await eventually(async () => expect(await read()).toEqual(originals));
  await node.reports('no rule matches', 'Degraded=False/AsExpected');
});

test("a scope's keys that bound, reset or hide themselves, its rounded values and its globs", async () => {
  const kernel = await needPrivateKernel();
  const plug = (name: string) => kernel.run('ip', 'link', 'add', name, 'type', 'veth', 'peer', 'name', `p${name}`);
  await plug('eth0');
  await kernel.run('sh', '-c', `echo 1 >${kernel.host.path('net.ipv4.ip_forward')}`);
  await kernel.run('sh', '-c', `echo 0 >${kernel.host.path('net.ipv4.conf.peth0.forwarding')}`);
  const node = await newNode(kernel.host);
  const read = async (keys: string[]) =>
    (await kernel.run('cat', ...keys.map((key) => kernel.host.path(key)))).split('\n');
  const setScope = (text: string) => {
    const { name, labels, spec } = generatedTuned(node.pool, readSysctls(text).sysctls);
    const metadata = { namespace: node.namespace, name, labels };
    return node.server.admin.apply({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata, spec });
  };
  const keys = ['ipfrag_high_thresh', 'ipfrag_low_thresh', 'ip_forward', 'conf.eth0.forwarding'].map(
    (key) => `net.ipv4.${key}`,
  );
  const watched = [...keys, 'net.ipv4.conf.peth0.forwarding', 'net.ipv4.conf.all.accept_redirects'];
  const originals = await read(watched);
  const rest = `net.ipv4.neigh.eth0.retrans_time_ms = 251
net.ipv4.route.flush = 1
net.ipv6.conf.eth0.stable_secret = ::1
-net.ipv4.conf.*.arp_ignore = 2
-net.ipv4.conf.default.arp_ignore
net.ipv4.conf.eth0.arp_ignore = 1`;

  // No check for drift comes in time to make up for a pass.
  const agent = await started(
    startProcess(...kernel.inside(process.execPath, MAIN, ...node.args('--verify-interval=1h'))),
  );
  for (const values of [
    ['2000', '1000', '0', '1'],
    ['9000000', '8000000', '0', '1'],
    ['2000', '1000', '1', '0'],
  ]) {
    await setScope([...keys.map((key, index) => `${key} = ${values[index]}`), rest].join('\n'));
    await eventually(async () => expect(await read(keys)).toEqual(values));
    await node.reports('Degraded=False/TunedWarning', 'net.ipv4.route.flush: there is no original to restore');
    if (values[0] === '9000000') await plug('lxc1');
  }
  const ofDevices = ['default', 'eth0', 'peth0', 'lxc1'].map((name) => `net.ipv4.conf.${name}.arp_ignore`);
  await eventually(async () => expect(await read(ofDevices)).toEqual(['0', '1', '2', '2']));
  const written = agent.logs().flatMap(({ msg, key }) => (msg === 'wrote a key' ? key : []));
  expect(written.filter((key) => /retrans|flush|secret/.test(key))).toHaveLength(3);

  await setScope('');
  await node.reports('Degraded=False/AsExpected');
  expect([await read(watched), await read(ofDevices)]).toEqual([originals, ['0', '0', '0', '0']]);
  expect(agent.logs().filter(({ level }) => level === 'error')).toEqual([]);
});
