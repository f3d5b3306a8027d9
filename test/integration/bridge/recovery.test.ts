import { describe, expect, test } from 'vitest';
import {
  eventually,
  hosted,
  installCrds,
  management,
  newPair,
  ownServer,
  Pair,
  relayTo,
  tunedText,
  uniqueNamespace,
} from '../../support/index.js';
import { drift, hostedName, logged, net, untilEvent, untilLogged, untilValues } from './scenery.js';

const infra = hostedName('net', 'infra');

test('a missing CRD and a missing target namespace are named, and run recovers from each', async () => {
  const server = await ownServer();
  const pair = new Pair(management, server, await uniqueNamespace(management));
  await pair.putSource();
  const controller = pair.run();

  await untilEvent(pair, 'TunedCRDMissing');
  expect(await pair.sync()).toMatchObject({ code: 1, stdout: expect.stringContaining('tuneds.tuned.openshift.io') });
  await installCrds(server);
  expect((await untilLogged(controller, 'TargetNamespaceMissing'))?.msg).toContain(pair.namespace);
  expect(await pair.diff()).toMatchObject({ code: 1, stderr: expect.stringContaining('has no namespace') });
  await server.admin.createNamespace(pair.namespace);
  await untilValues(pair, { [net]: '4096' });
  expect(logged(controller, 'TunedCRDMissing')).toHaveLength(1);

  await server.admin.delete('apiextensions.k8s.io/v1/CustomResourceDefinition', 'tuneds.tuned.openshift.io');
  await eventually(() => logged(controller, 'TunedCRDMissing').length > 1, { timeoutMs: 60_000 });
  await installCrds(server);
  await untilValues(pair, { [net]: '4096' });
});

describe.concurrent('killing and restarting', () => {
  test('the hosted server loses nothing, and edits made meanwhile arrive', async () => {
    const server = await ownServer({ crds: true });
    const pair = await newPair(management, server);
    for (const pool of ['workers', 'infra', 'gone']) await pair.putSource({ pool });
    const controller = pair.run();
    await pair.settle();

    await server.kill();
    await pair.putSource({ text: tunedText({ value: 1 }) });
    await pair.deleteSource('tuned-gone');
    await untilLogged(controller, 'Unreachable');
    await server.start();
    await untilValues(pair, { [net]: '1', [infra]: '4096' });
    expect((await pair.writes()).filter((write) => write.endsWith(infra))).toEqual([`create ${infra}`]);
  });

  test('the management server loses nothing, and drift is repaired meanwhile', async () => {
    const server = await ownServer();
    const pair = await newPair(server, hosted);
    for (const pool of ['workers', 'infra']) await pair.putSource({ pool });
    pair.run();
    await pair.settle();

    await server.kill();
    await drift(pair);
    await untilValues(pair, { [net]: '4096', [infra]: '4096' });
    await server.start();
    await pair.putSource({ text: tunedText({ value: 1 }) });
    await untilValues(pair, { [net]: '1', [infra]: '4096' });
    expect((await pair.writes()).filter((write) => write.startsWith('delete'))).toEqual([]);
    await pair.deleteSource('tuned-infra');
    await untilValues(pair, { [net]: '1' });
  });
});

test('changes on both sides are caught up with after the network was cut', async () => {
  const pair = await newPair();
  const relays = await Promise.all([relayTo(management), relayTo(hosted)]);
  for (const pool of ['workers', 'infra']) await pair.putSource({ pool });
  const [own, theirs] = [management, hosted].map((server, i) => server.kubeconfigFile({ server: relays[i]?.url }));
  pair.run(`--kubeconfig=${own}`, `--hosted-kubeconfig=${theirs}`);
  await pair.settle();

  for (const relay of relays) relay.refuse();
  await drift(pair);
  await pair.deleteSource('tuned-infra');
  for (const relay of relays) await relay.resume();
  await untilValues(pair, { [net]: '4096' });
});
