import { describe, expect, test } from 'vitest';
import { eventually, hosted, management, newPair, relayTo, startTunebridge, tunedText } from '../../support/index.js';
import { convergedPair, createAsOperator, drift, net, untilValues } from './scenery.js';

describe.concurrent('run', () => {
  test("follows the sources of the context's namespace, and repairs drift with one write each", async () => {
    const pair = await newPair();
    const stock = await pair.createTuned({ metadata: { name: 'default' } });
    const flags = ['--hosted-kubeconfig', hosted.kubeconfigFile(), '--target-namespace', pair.namespace];
    startTunebridge(['run', '--kubeconfig', management.kubeconfigFile({ namespace: pair.namespace }), ...flags]);
    const steps: [() => Promise<unknown>, string | undefined][] = [
      [() => pair.putSource(), '4096'],
      [() => pair.putSource({ text: tunedText({ value: 1 }) }), '1'],
      [() => drift(pair), '1'],
      [() => hosted.admin.delete('Tuned', `${pair.namespace}/${net}`), '1'],
      [() => pair.deleteSource(), undefined],
    ];
    for (const [act, value] of steps) {
      await act();
      await untilValues(pair, value === undefined ? {} : { [net]: value });
    }
    await pair.settle();
    expect(await pair.writes()).toEqual(
      ['create', 'update', 'update', 'create', 'delete'].map((verb) => `${verb} ${net}`),
    );
    expect(await pair.tuned('default')).toEqual(stock);
  });

  test('writes nothing on first meeting objects as the operator writes them', async () => {
    const pair = await convergedPair();
    const zeroValues = '    match: []\n    machineConfigLabels: {}\n    operand: {debug: false}\n';
    await pair.putSource({ pool: 'infra', text: `${tunedText()}${zeroValues}` });
    await createAsOperator(pair, 'infra');
    pair.run();
    await pair.settle();
    expect(await pair.writes()).toEqual([]);
  });

  test('exits 0 on SIGTERM, leaving its objects, and writes nothing on a restart', async () => {
    const pair = await newPair();
    await pair.putSource();
    const controller = pair.run();
    await pair.settle();
    expect(await controller.stop()).toBe(0);
    expect(controller.stdout).toBe('');
    pair.run();
    await pair.settle();
    expect(await pair.writes()).toEqual([`create ${net}`]);
  });

  test.for([
    ['--kubeconfig', management],
    ['--hosted-kubeconfig', hosted],
  ] as const)('exits 0 on SIGTERM while the server of %s does not answer', async ([flag, server]) => {
    const pair = await newPair();
    const relay = await relayTo(server);
    await relay.hang();
    const controller = pair.run(flag, server.kubeconfigFile({ server: relay.url }));
    await eventually(() => relay.accepted > 0, { timeoutMs: 60_000 });
    expect(await controller.stop()).toBe(0);
  });
});
