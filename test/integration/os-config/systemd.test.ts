import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Sandbox } from '../../../hack/lib/systemd-sandbox.js';
import { confined, isWrapped } from '../../../src/host/systemd.js';
import { needRegistry, Repository } from '../../support/images.js';
import { defer, eventually, startTunebridge, tempFolder, uniqueName, withNodes } from '../../support/index.js';
import { fromImage, inline, osConfig, put } from '../../support/os-config.js';
import { needSandbox, Objects } from './scene.js';

const system = '/etc/systemd/system';

/** A unit that adds a line to a file of its name at each start. */
function unit(name: string, command = 'echo started', more: object = {}) {
  const service = `Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/sh -c '${command} >>/tmp/${name}'`;
  return {
    name: `${name}.service`,
    content: `[Service]\n${service}\n[Install]\nWantedBy=multi-user.target\n`,
    ...more,
  };
}

function startsOf({ root }: Sandbox, name: string): string[] {
  const path = join(root, 'tmp', name);
  return existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n') : [];
}

function startAgent({ name }: Objects, { root, enter }: Sandbox, { wrapped = false } = {}) {
  const bin = tempFolder();
  if (wrapped) put(bin, 'systemctl', `#!/bin/sh\nexec ${enter} systemctl "$@"\n`, 0o755);
  const where = ['--kubeconfig', withNodes.kubeconfigFile(), '--node-name', name, '--host-root', root];
  const how = [...(wrapped ? [] : ['--host-exec', enter]), '--verify-interval', '200ms'];
  const what = ['--config-secret', name, '--kubernetes-version', '1.34.2'];
  return startTunebridge(['agent', ...where, ...how, ...what], { env: { PATH: `${bin}:${process.env.PATH}` } });
}

async function scene() {
  const sandbox = await needSandbox();
  const objects = new Objects();
  await objects.createNode();
  const stateOf = async (name: string) =>
    `${await sandbox.run('systemctl', 'is-enabled', name)} ${await sandbox.run('systemctl', 'is-active', name)}`;
  return { sandbox, objects, stateOf };
}

test('units are started, changed, repaired and removed, and only those that change restart', async () => {
  const repository = new Repository(await needRegistry(), uniqueName());
  const { sandbox, objects, stateOf } = await scene();
  await repository.image('v1', [{ tool: '#!/bin/sh\necho from the image\n' }]);
  const config = (text: string, ...units: object[]) =>
    osConfig({
      files: [inline('/etc/reader', `${text}\n`), fromImage('/opt/bin/tool', `${repository.name}:v1`)],
      units: [
        unit('reader', 'cat /etc/reader', { filePaths: ['/etc/reader'] }),
        unit('tool', '/opt/bin/tool', { filePaths: ['/opt/bin/tool'] }),
        unit('each@'),
        { name: 'each@one.service' },
        { name: 'absent.service', enable: false },
        ...units,
      ],
    });
  const dropIns = [{ name: 'word.conf', content: '[Service]\nEnvironment=WORD=dropped-in\n' }];
  put(sandbox.root, `${system}/helper.service`, unit('helper').content);
  const indirect = unit('indirect');
  indirect.content = indirect.content.replace(/WantedBy=.*/, 'Also=helper.service');
  const first = config('one', unit('word', 'printenv WORD', { dropIns }), unit('off'), indirect);
  await objects.publish(first);
  startAgent(objects, sandbox);
  await objects.applied(first);
  expect([startsOf(sandbox, 'word'), await stateOf('word')]).toEqual([['dropped-in'], 'enabled active']);
  expect([await stateOf('each@one'), await stateOf('helper')]).toEqual(['enabled active', 'enabled inactive']);
  await objects.told(/^Normal SystemDUnitRestart: restarted the unit word.service$/);

  const second = config('two', unit('off', undefined, { enable: false }));
  await objects.publish(second);
  await objects.applied(second);
  expect(await stateOf('off')).toBe('disabled inactive');
  expect(await sandbox.run('systemctl', 'is-active', 'word')).toBe('inactive');
  expect(readdirSync(join(sandbox.root, system)).filter((name) => name.startsWith('word'))).toEqual([]);
  await objects.told(/^Normal SystemDUnitStop: stopped the unit off.service$/);

  rmSync(join(sandbox.root, system, 'multi-user.target.wants/reader.service'));
  rmSync(join(sandbox.root, 'opt/bin/tool'));
  await eventually(() => expect(startsOf(sandbox, 'tool')).toEqual(['from the image', 'from the image']));
  await eventually(async () => expect(await stateOf('reader')).toBe('enabled active'));
  expect([startsOf(sandbox, 'reader'), startsOf(sandbox, 'each@')]).toEqual([['one', 'two'], ['started']]);
  const { labels } = (await withNodes.admin.get('Node', objects.name)).metadata;
  expect(labels).toEqual({ 'worker.gardener.cloud/kubernetes-version': '1.34.2' });
});

test('a dropped instance of our template is stopped, whether the template stays or goes', async () => {
  const { sandbox, objects, stateOf } = await scene();
  const apply = async (...units: object[]) => {
    await objects.publish(osConfig({ units }));
    await objects.applied(osConfig({ units }));
  };
  put(sandbox.root, `${system}/own@.service`, unit('own@').content);
  startAgent(objects, sandbox);
  await apply(unit('each@'), { name: 'each@a.service' }, { name: 'each@b.c.service' }, { name: 'own@a.service' });
  await apply(unit('each@'), { name: 'each@b.c.service' });
  expect(await Promise.all(['each@a', 'each@b.c.service', 'own@a'].map(stateOf))).toEqual([
    'disabled inactive',
    'enabled active',
    'enabled active',
  ]);
  await apply();
  expect(await sandbox.run('systemctl', 'is-active', 'each@b.c.service')).toBe('inactive');
  expect(readdirSync(join(sandbox.root, system, 'multi-user.target.wants'))).toEqual(['own@a.service']);
});

test('a changed socket listens anew whoever owns its service, which restarts once, with all that requires it', async () => {
  const { sandbox, objects } = await scene();
  const text = (name: string, n: number, more = '') => `[Socket]\nListenStream=/tmp/${name}.${n}\n${more}\n`;
  const socket = (name: string, n: number, more = '') => ({ name: `${name}.socket`, content: text(name, n, more) });
  const daemon = (name: string, more = '') => ({
    name: `${name}.service`,
    content: `[Unit]\n${more}\n[Service]\nExecStart=/bin/sh -c 'printenv LISTEN_FDS >>/tmp/${name}; exec sleep 999'\n`,
  });
  const own = [daemon('theirs'), daemon('user', 'Requires=theirs.service'), daemon('vendor'), socket('vendor', 0)];
  for (const { name, content } of own) put(sandbox.root, `${system}/${name}`, content);
  await sandbox.run('systemctl', 'start', 'vendor.socket', 'vendor.service', 'user.service');
  const config = (n: number) =>
    osConfig({
      files: [inline(`${system}/vendor.socket.d/port.conf`, text('vendor', n).replace('\n', '\nListenStream=\n'))],
      units: [
        daemon('plain'),
        socket('plain', n),
        daemon('bound', `Requires=bound.socket\nDescription=${n}`),
        socket('bound', n),
        socket('left', n, 'Service=theirs.service'),
        socket('right', n, 'Service=theirs.service'),
        daemon('each@'),
        socket('each', n, 'Accept=yes'),
        socket('many@', n),
        daemon('many@'),
        { name: 'many@a.socket' },
      ],
    });
  const listening = async () =>
    [...(await sandbox.run('cat', '/proc/net/unix')).matchAll(/00010000 .* \/tmp\/(.*)/g)]
      .map(([, it = '']) => it)
      .toSorted();
  const names = ['bound', 'each', 'left', 'many@', 'plain', 'right', 'vendor'];
  const starts = () => ['plain', 'bound', 'theirs', 'vendor'].map((name) => startsOf(sandbox, name).join(''));
  startAgent(objects, sandbox);
  await objects.publish(config(1));
  await objects.applied(config(1));
  await eventually(() => expect(starts()).toEqual(['1', '1', '2', '11']));

  const client = connect(join(sandbox.root, 'tmp/each.1'));
  defer(() => void client.destroy());
  await eventually(() => startsOf(sandbox, 'each@').length > 0);
  await objects.publish(config(2));
  await objects.applied(config(2));
  await eventually(() => expect(starts()).toEqual(['11', '11', '22', '111']));
  expect(await listening()).toEqual(names.map((name) => `${name}.2`));
  expect([await sandbox.run('systemctl', 'is-active', 'user'), client.closed]).toEqual(['active', false]);
  expect(readdirSync(join(sandbox.root, system)).filter((name) => name.endsWith('.d'))).toEqual(['vendor.socket.d']);
  expect((await objects.events()).filter((event) => event.startsWith('Warning'))).toEqual([]);

  await objects.publish(osConfig({}));
  await objects.applied(osConfig({}));
  expect(await listening()).toContain('vendor.0');
});

test("a socket's restart outlives the agent, while a file becomes a folder", async () => {
  const { sandbox, objects } = await scene();
  const service = unit('held');
  service.content += "[Service]\nExecStop=/bin/sh -c 'touch /tmp/stopping; until rm /tmp/go; do sleep 0.05; done'\n";
  const config = (n: number, path: string) =>
    osConfig({
      files: [inline(path, 'ours')],
      units: [
        service,
        { name: 'held.socket', content: `[Socket]\nListenStream=/tmp/held.${n}\n` },
        { name: 'held.timer', content: `[Timer]\nOnActiveSec=${n}d\n` },
      ],
    });
  put(sandbox.root, '/etc/app', 'theirs');
  await objects.publish(config(1, '/etc/app'));
  const agent = startAgent(objects, sandbox);
  await objects.applied(config(1, '/etc/app'));
  await objects.publish(config(2, '/etc/app/conf'));
  await eventually(() => existsSync(join(sandbox.root, 'tmp/stopping')));
  await agent.kill();
  await sandbox.run('touch', '/tmp/go');
  await eventually(() => startsOf(sandbox, 'held').length === 2 && existsSync(join(sandbox.root, 'tmp/held.2')));

  startAgent(objects, sandbox);
  await objects.applied(config(2, '/etc/app/conf'));
  expect([startsOf(sandbox, 'held').length, await sandbox.run('cat', '/etc/app/conf')]).toEqual([2, 'ours']);
  expect(await sandbox.run('systemctl', 'show', '--value', '--property=PartOf', 'held.socket')).toBe('');
  await sandbox.run('touch', '/tmp/go');
  await objects.publish(osConfig({}));
  await objects.applied(osConfig({}));
  expect(await sandbox.run('cat', '/etc/app')).toBe('theirs');
});

test('a failing unit is retried alone, also after a kill, through a wrapper on PATH', async () => {
  const { sandbox, objects } = await scene();
  const config = osConfig({ units: [unit('bad', 'echo tried >>/tmp/bad; cat /tmp/mended'), unit('good')] });
  await objects.publish(config);
  const agent = startAgent(objects, sandbox, { wrapped: true });
  await objects.told(/^Warning SystemDUnitRestart: cannot restart the unit bad.service/);
  await eventually(() => startsOf(sandbox, 'bad').length > 2);
  await agent.kill();
  expect(await objects.checksum()).toBeUndefined();

  put(sandbox.root, '/tmp/mended', 'mended\n', 0o644);
  startAgent(objects, sandbox, { wrapped: true });
  await objects.applied(config);
  expect([startsOf(sandbox, 'bad').at(-1), startsOf(sandbox, 'good')]).toEqual(['mended', ['started']]);
});

test('a restart that ends while the agent is dead is not repeated', async () => {
  const { sandbox, objects, stateOf } = await scene();
  const config = osConfig({
    units: [unit('slow', 'echo started >>/tmp/slow; until rm /tmp/go; do sleep 0.05; done; true')],
  });
  await objects.publish(config);
  const agent = startAgent(objects, sandbox);
  await eventually(() => startsOf(sandbox, 'slow').length > 0);
  await agent.kill();
  await sandbox.run('touch', '/tmp/go');
  await eventually(async () => expect(await stateOf('slow')).toBe('enabled active'));
  startAgent(objects, sandbox);
  await objects.applied(config);
  expect(startsOf(sandbox, 'slow')).toEqual(['started']);
});

test("the agent refuses to start beside Gardener's, keeps that disabled, and exits when its own unit changes", async () => {
  const { sandbox, objects, stateOf } = await scene();
  const rival = unit('gardener-node-agent');
  put(sandbox.root, `${system}/${rival.name}`, rival.content);
  await sandbox.run('systemctl', 'enable', '--now', rival.name);
  const config = osConfig({ units: [rival, unit('tunebridge-agent')] });
  await objects.publish(config);
  const refused = startAgent(objects, sandbox);
  expect([await refused.exited, refused.stderr]).toEqual([
    2,
    expect.stringContaining('gardener-node-agent is running'),
  ]);

  await sandbox.run('systemctl', 'stop', rival.name);
  expect(await startAgent(objects, sandbox).exited).toBe(0);
  expect([await stateOf(rival.name), await stateOf('tunebridge-agent')]).toEqual([
    'disabled inactive',
    'enabled inactive',
  ]);
  expect(await objects.checksum()).toBeUndefined();
  const restarted = startAgent(objects, sandbox);
  await objects.applied(config);
  expect([restarted.running, await restarted.stop()]).toEqual([true, 0]);
});

test('pointed at another root, a real systemctl reaches neither the systemd nor the /etc of its own machine', async () => {
  const sandbox = await needSandbox();
  const { name, content } = unit('a');
  for (const root of ['', '/opt/node']) put(sandbox.root, `${root}${system}/${name}`, content);
  const run = (...words: string[]) => {
    const { args, env = {} } = confined(words, '/opt/node', '/opt/node/run/dbus/system_bus_socket');
    return sandbox.run('env', ...Object.entries(env).map((pair) => pair.join('=')), 'systemctl', ...args);
  };
  for (const words of [['restart', name], ['stop', name], ['reset-failed', name], ['show', name], ['daemon-reload']]) {
    expect(await run(...words)).toMatch(/Failed to connect to .*No such file or directory/);
  }
  await run('enable', '--no-reload', name);
  expect(await run('list-unit-files', '--no-legend', '--full', 'multi-user.target', name)).toMatch(
    /^a.service +enabled/,
  );
  expect([await sandbox.run('systemctl', 'is-enabled', name), startsOf(sandbox, 'a')]).toEqual(['disabled', []]);
});

test('only a script counts as a wrapper', async () => {
  const [script, binary, none] = [tempFolder(), tempFolder(), tempFolder()];
  put(script, 'systemctl', '#!/bin/sh\n', 0o755);
  put(binary, 'systemctl', '\x7fELF', 0o755);
  const paths = [`${none}:${script}:${binary}`, `${binary}:${script}`, none];
  expect(await Promise.all(paths.map(isWrapped))).toEqual([true, false, false]);
});
