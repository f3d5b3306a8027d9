import { expect, test } from 'vitest';
import { MAIN } from '../../../hack/lib/tunebridge.js';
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
