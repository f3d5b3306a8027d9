import { expect, it } from 'vitest';
import { startRelay } from '../../../hack/lib/relay.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { newNode, started } from '../../support/agent.js';
import { until } from '../../support/fleet.js';
import { type ApiServer, defer, withNodes } from '../../support/index.js';
import { FLEET_TUNING, KEY, newScene } from './scene.js';

export function testCutOff(serverOf: () => ApiServer): void {
  it('fail on a real agent that undid its trial in a black hole, and may then be tried again and proven', async () => {
    const scene = await newScene(serverOf(), withNodes);
    const target = await scene.register('a');
    const node = await newNode(new ScratchHost({ [KEY]: 60 }), { namespace: target.namespace });
    const relay = await startRelay(withNodes);
    defer(() => relay.stop());
    const holds = (value: string) => until(() => expect(node.host.read(KEY)).toBe(value));
    const spec = (soak: string) => ({
      nodePools: [node.pool],
      rollout: { soak, revertAfter: '5s', onFailure: 'Pause' },
    });
    await started(node.start('--kubeconfig', withNodes.kubeconfigFile({ server: relay.url })));
    await node.reports('Applied=True');
    // Only now, or the trial might begin from a status in which the node is yet to report.
    scene.fleet.run();

    await scene.apply({ [KEY]: '1' }, spec('1h'));
    await scene.shows('Reconciling', 'Soaking');
    await relay.hang();
    await holds('60');
    await relay.resume();
    await scene.shows('Stalled', `a node was cut off, and undid this revision (${node.name}: the node lost its API`);
    await node.reports('Applied=False/CutOff Degraded=True/CutOff');
    expect(node.host.read(KEY)).toBe('60');

    await scene.admin.mergePatch(FLEET_TUNING, scene.name, { spec: { resumeCount: 1 } });
    await scene.shows('Reconciling', 'Soaking');
    expect(node.host.read(KEY)).toBe('1');

    await scene.rollOut({ [KEY]: '1' }, spec('0s'));
    await until(() => expect(JSON.parse(node.host.read('/var/lib/tunebridge/state.json')!).trial).toBeUndefined());
    expect(node.host.read(KEY)).toBe('1');
  });
}
