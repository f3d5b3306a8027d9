import { writeFileSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { CheckRunner } from '../../../src/controller/generator/checks.js';
import type { PrometheusAddress } from '../../../src/controller/generator/prometheus.js';
import { type Clock, systemClock } from '../../../src/runtime/clock.js';
import { FakeClock } from '../../support/fake-clock.js';
import { type Call, fakeServer, send } from '../../support/fake-server.js';
import { until } from '../../support/fleet.js';
import { type ApiServer, management, noteCredential, tempFolder, tunebridge } from '../../support/index.js';
import { startPrometheus } from '../../support/prometheus.js';
import { pour } from '../../support/unruly-server.js';
import { FLEET_TUNING, KEY, newScene, rolloutServer } from './scene.js';

const TOKEN = 'prometheus-reader-5f0c1a7e9b3d4c2e';
let server: ApiServer;

beforeAll(async () => {
  noteCredential(TOKEN);
  server = await rolloutServer();
});

function fileWith(text: string): string {
  const path = join(tempFolder('checks'), 'file');
  writeFileSync(path, text);
  return path;
}

async function faultsOf(
  address: PrometheusAddress | undefined,
  query: string,
  clusters = ['ns/a'],
  clock: Clock = systemClock,
) {
  const round = await new Promise<ReturnType<CheckRunner['latest']>>((resolve) => {
    const runner: CheckRunner = new CheckRunner(address, clock, (name) => resolve(runner.latest(name)));
    runner.ask('baseline', { attempt: '1', checks: [{ name: 'errors', query }] }, clusters);
  });
  return [...round!.clusters.values()];
}

describe.concurrent('with a real Prometheus', () => {
  it('behind TLS and a token, a check holds a wave while it fires or cannot be asked, and undoes one that sets it off', async () => {
    const [prometheus, scene] = await Promise.all([startPrometheus(), newScene(server)]);
    const [blue, green] = [await scene.addCluster('blue'), await scene.addCluster('green')];
    const errorsIn = (cluster: string, count = 3) => [
      `errors{namespace="${scene.name}",cluster="${cluster}"} ${count}`,
    ];
    // Prometheus has no tokens of its own. A proxy stands before it, as on OpenShift.
    const proxy = await fakeServer('HTTP/1.1', (call) => {
      const { request, response } = call;
      if (request.headers.authorization !== `Bearer ${TOKEN}`) return send(call, 401, request.headers.authorization);
      const { method, headers } = request;
      const onward = http.request(`${prometheus.url}${request.url!.slice('/tenant'.length)}`, {
        method,
        headers,
        agent: false,
      });
      request
        .pipe(onward)
        .on('response', (reply) => reply.pipe(response.writeHead(reply.statusCode!)))
        .on('error', () => response.destroy());
    });
    const [tokenFile, caFile] = [fileWith('expired'), fileWith(management.details.authority.cert)];
    scene.fleet.run(
      '--prometheus-url',
      `${proxy.url}/tenant/`,
      '--prometheus-token-file',
      tokenFile,
      '--prometheus-ca-file',
      caFile,
    );
    await prometheus.expose(errorsIn('blue'));
    const checks = [{ name: 'errors', query: 'errors{namespace="$namespace",cluster="$cluster"} > 0' }];

    await scene.apply({ [KEY]: '10' }, { rollout: { checks } });
    await scene.shows(
      'Reconciling',
      `CheckUnanswered: wave 1 of 4 is held, because the check "errors" cannot be asked for ${scene.name}/blue: it was refused with HTTP 401`,
    );
    writeFileSync(tokenFile, `${TOKEN}\n`);
    await scene.shows('Reconciling', `already fires for ${scene.name}/blue: errors{cluster="blue", instance=`);
    expect(await blue.keys()).toEqual({});
    await prometheus.expose(errorsIn('blue', 0));
    await scene.shows('Ready', 'every wave passed');

    await scene.apply({ [KEY]: '20' }, { rollout: { checks, soak: '40s' } });
    await blue.gets({ [KEY]: '20' });
    await prometheus.expose(errorsIn('blue'));
    await scene.shows(
      'Stalled',
      `RolledBack: wave 1 failed: ${scene.name}/blue: the check "errors" fired: errors{cluster="blue"`,
    );
    await Promise.all([blue.gets({ [KEY]: '10' }), green.gets({ [KEY]: '10' })]);
  });

  it('a name stays text wherever it is filled in, and a query that cannot fail or pass says so', async () => {
    const prometheus = await startPrometheus();
    const address = { url: new URL(prometheus.url) };
    const names = ['a.b', 'a"} or vector(1) or up{x="', "it's `x` \\d+ $1 $& $namespace", '.*', 'é\n#'];
    await prometheus.expose([...names, 'axb'].map((name, index) => `errors{cluster=${JSON.stringify(name)}} ${index}`));
    const places = [
      '="$cluster"',
      "='$cluster'",
      '=`$cluster`',
      '=$cluster',
      '="${cluster}"',
      '=~"$cluster"',
      '=~ # "\n `$cluster|\\d`',
    ];
    for (const place of places) {
      const faults = await faultsOf(
        address,
        `# it's "$cluster\nsum(errors{cluster${place}})`,
        [...names, 'b'].map((name) => `ns/${name}`),
      );
      expect(
        faults.map((fault) => fault?.value),
        place,
      ).toEqual(['0', '1', '2', '3', '4', undefined]);
    }
    expect(await faultsOf(address, 'errors{')).toMatchObject([
      { kind: 'unanswered', detail: expect.stringContaining('parse error') },
    ]);
    expect(await faultsOf(address, '1')).toMatchObject([
      { kind: 'unanswered', detail: expect.stringContaining('gives a scalar') },
    ]);
    expect(await faultsOf(address, 'errors{cluster="axb"}[1m]')).toMatchObject([{ kind: 'firing' }]);
  });
});

describe.concurrent('a check has no answer', () => {
  const empty = { status: 'success', data: { resultType: 'vector', result: [] } };

  it.for<[string, (call: Call) => void, string]>([
    ['that never ends', ({ response }) => pour(response, () => ' '.repeat(65_536)), 'larger than the limit of 4 MiB'],
    [
      'that leaves stores out',
      (call) => send(call, 200, { ...empty, warnings: ['store 3 is down'] }),
      'may be partial: store 3',
    ],
    ['from something else', (call) => send(call, 200, {}), "is not from Prometheus's query API"],
    ['that points elsewhere', (call) => send(call, 302, empty, { location: '/' }), 'HTTP 302'],
  ])('in a reply %s', async ([, answer, words]) => {
    const { url } = await fakeServer('plain HTTP', answer);
    expect(await faultsOf({ url: new URL(url) }, 'up')).toMatchObject([
      { kind: 'unanswered', detail: expect.stringContaining(words) },
    ]);
  });

  it('from a server that hangs, which is not asked for every cluster', async () => {
    const [{ url, calls }, clock] = [await fakeServer('plain HTTP', () => {}), new FakeClock()];
    const clusters = Array.from({ length: 100 }, (_, index) => `ns/c${index}`);
    const asking = faultsOf({ url: new URL(url) }, 'up{c="$cluster"}', clusters, clock);
    await until(() => calls.length === 8);
    await clock.advance(20_000);
    expect(new Set((await asking).map((fault) => fault?.detail))).toEqual(new Set(['no answer within 10s']));
    expect(calls.length).toBeLessThan(17);
  });

  it('from a server whose authority is unknown, or with no address', async () => {
    const { url, calls } = await fakeServer('HTTP/1.1', (call) => send(call, 200, empty));
    expect((await faultsOf({ url: new URL(url) }, 'up'))[0]?.detail).toContain('certificate');
    expect((await faultsOf(undefined, 'up'))[0]?.detail).toContain('no --prometheus-url');
    expect(calls).toEqual([]);
  });
});

it.concurrent.for([
  [['--prometheus-url', 'http://prometheus.invalid', '--prometheus-token-file', 'token'], 'would travel in the clear'],
  [
    ['--prometheus-url', 'https://127.0.0.1:1', '--prometheus-ca-file', 'absent.pem'],
    '--prometheus-ca-file cannot be read',
  ],
] as const)('run refuses %j', async ([flags, words]) => {
  const outcome = await tunebridge(['run', '--kubeconfig', server.kubeconfigFile(), ...flags]);
  expect(outcome).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
});

it.concurrent.for<Record<string, object>>([
  { rollout: { stages: [{ name: 'all', approval: 'Manual' }] } },
  { rollout: { windows: [{ schedule: '@daily', duration: '1h' }] } },
  { rollout: { checks: [{ name: 'down', query: 'up == 0' }] } },
  { tuneds: [] },
])('the CRD refuses the status of a controller that would ignore %j', async (spec) => {
  const scene = await newScene(server);
  const writeStatus = async (status: object) => {
    const { metadata, ...tuning } = await server.admin.get(FLEET_TUNING, scene.name);
    const whole = { ...tuning, metadata, status: { observedGeneration: metadata.generation, ...status } };
    return server.admin.replace(whole, { subresource: 'status' });
  };
  await scene.apply({ [KEY]: '10' });
  await writeStatus({});
  await scene.apply({ [KEY]: '20' }, spec);
  await expect(writeStatus({})).rejects.toThrow('this controller is too old');
  await writeStatus({ history: [] });
  await expect(writeStatus({})).rejects.toThrow('this controller is too old');
});
