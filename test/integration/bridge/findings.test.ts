import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  eventually,
  freePort,
  hosted,
  management,
  newPair,
  type Pair,
  relayTo,
  sourceConfigMap,
  tunedText,
} from '../../support/index.js';
import { intercept } from './interceptor.js';

const net = 'net-f7a0cdac';
const withLines = (lines: string, value = 1) =>
  tunedText({ value }).replace('  recommend:', `${lines.replace(/^/gm, '      ')}\n  recommend:`);

async function status(pair: Pair) {
  const stored = await pair.management.admin.find('ConfigMap', `${pair.namespace}/tunebridge-status-hosted`);
  return JSON.parse(stored?.data['status.json'] ?? '{}');
}

function reaches(pair: Pair, state: string, ...reasons: string[]) {
  return eventually(async () =>
    expect(await status(pair)).toMatchObject({ state, problems: reasons.map((reason) => ({ reason })) }),
  );
}

describe.concurrent("validate's findings in the bridge", () => {
  test('reach status and Events with their line, stop no sync, and leave with the fault', async () => {
    const pair = await newPair();
    await pair.putSource({ text: withLines('vm.swapiness=10\nvm.dirty_ratio=10 ; databases') });
    pair.run();
    await reaches(pair, 'Degraded', 'InvalidSysctlValue', 'UnknownSysctl');
    expect(await pair.values()).toEqual({ [net]: '1' });
    await eventually(async () => {
      const messages = (await pair.events()).map((event) => event.message);
      expect(messages).toContainEqual(expect.stringMatching(/tuned-workers, line 11: .*did you mean "vm.swappiness"/));
      expect(messages).toHaveLength(2);
    });

    await pair.putSource({ text: withLines('vm.swappiness=10', 2) });
    await reaches(pair, 'Synced');
    expect(await pair.values()).toEqual({ [net]: '2' });
  });

  test('cost no write on a restart, also for a profile that is checked on a thread', async () => {
    const pair = await newPair();
    await pair.putSource({ text: withLines('vm.swappiness=${f:strip: ten }') });
    const first = pair.run();
    await reaches(pair, 'Degraded', 'InvalidSysctlValue');
    await eventually(async () => expect(await pair.events()).toHaveLength(1));
    await first.stop();
    const writes = async () => (await pair.management.writes({ namespace: pair.namespace })).length;
    const before = await writes();

    const second = pair.run();
    await eventually(() => second.logs().some((entry) => entry.reason === 'InvalidSysctlValue'));
    // A stop flushes any status that is due.
    expect(await second.stop()).toBe(0);
    expect(await writes()).toBe(before);
  });

  test("follow an edit of the pool's other source", async () => {
    const pair = await newPair();
    await pair.putSource({ text: withLines('[main]\ninclude=base') });
    pair.run();
    await reaches(pair, 'Synced', 'UnknownProfile');
    await pair.putSource({ name: 'library', text: tunedText({ name: 'base' }).replace(/ {2}recommend:.*/s, '') });
    await reaches(pair, 'Synced');
  });

  test('are switched off by an annotation, and make sync exit 1 only for an error', async () => {
    const pair = await newPair();
    const source = sourceConfigMap({ namespace: pair.namespace, text: withLines('vm.swappiness=lots') });
    await pair.put(source);
    expect(await pair.sync()).toMatchObject({ code: 1, stdout: expect.stringContaining(`created ${net}`) });

    source.metadata.annotations['tunebridge.dev/ignore'] = 'InvalidSysctlValue';
    await pair.put(source);
    expect(await pair.sync()).toMatchObject({ code: 0, stdout: expect.not.stringContaining('swappiness') });
  });

  test("include OpenShift's only for a cluster that is observed", async () => {
    const pair = await newPair();
    await pair.putSource({ pool: 'a', text: tunedText({ value: 1 }) });
    await pair.putSource({ pool: 'b', text: tunedText({ value: 2 }) });
    const reasons = async (...flags: string[]) => {
      const { problems } = JSON.parse((await pair.sync('-o', 'json', ...flags)).stdout).clusters[0];
      return problems.map((problem: { reason: string }) => problem.reason);
    };
    expect(await reasons()).toEqual([]);
    expect(await reasons('--mode', 'observe')).toEqual(expect.arrayContaining(['BaseProfileLost', 'ProfileConflict']));
  });
});

describe.concurrent('status', () => {
  test("shows a typo that is made while another pool's long source is being parsed", async () => {
    const pair = await newPair();
    const long = (value: number) => tunedText({ value }) + '  - {priority: 30, profile: net}\n'.repeat(15_000);
    await pair.putSource();
    await pair.putSource({ pool: 'long', text: long(1) });
    pair.run();
    await eventually(async () => expect((await status(pair)).state).toBe('Synced'), { timeoutMs: 60_000 });
    await pair.putSource({ text: 'spec: [oops' });
    for (const value of [2, 3, 4]) await pair.putSource({ pool: 'long', text: long(value) });
    await eventually(async () => expect((await status(pair)).state).toBe('Degraded'), { timeoutMs: 60_000 });
  });

  test('is Syncing while the write of an edit hangs', async () => {
    const pair = await newPair();
    await pair.putSource();
    let release = () => {};
    const released = new Promise<undefined>((resolve) => {
      release = () => resolve(undefined);
    });
    pair.run('--hosted-kubeconfig', await intercept(hosted, ({ method }) => (method === 'PUT' ? released : undefined)));
    await reaches(pair, 'Synced');
    await pair.putSource({ text: tunedText({ value: 1 }) });
    await reaches(pair, 'Syncing');
    release();
    await reaches(pair, 'Synced');
  });

  test('is not Synced while the sources cannot be watched, and neither are the metrics', async () => {
    const pair = await newPair();
    let failing = false;
    const kubeconfig = await intercept(management, ({ path }) =>
      failing && path.includes('tuned-config') ? 500 : undefined,
    );
    const server = /server: (\S+)/.exec(readFileSync(kubeconfig, 'utf8'))?.[1] ?? '';
    const relay = await relayTo({ port: Number(new URL(server).port) });
    writeFileSync(
      kubeconfig,
      readFileSync(kubeconfig, 'utf8').replace(new URL(server).host, `127.0.0.1:${relay.port}`),
    );
    const address = `127.0.0.1:${await freePort()}`;
    pair.run('--kubeconfig', kubeconfig, '--metrics-bind-address', address);
    await reaches(pair, 'Synced');
    failing = true;
    relay.cut();
    await eventually(
      async () => expect((await status(pair)).problems).toMatchObject([{ reason: 'SourcesUnwatched' }]),
      { timeoutMs: 60_000 },
    );
    expect((await (await fetch(`http://${address}/metrics`)).text()).split('\n')).toEqual(
      expect.arrayContaining([
        'tunebridge_clusters{state="Synced"} 0',
        'tunebridge_clusters{state="Degraded"} 1',
        'tunebridge_problems{reason="SourcesUnwatched",severity="error"} 1',
      ]),
    );
    failing = false;
    await eventually(async () => expect((await status(pair)).state).toBe('Synced'), { timeoutMs: 40_000 });
  });
});
