import { existsSync, mkdirSync, readFileSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import memoize from 'lodash/memoize.js';
import merge from 'lodash/merge.js';
import { expect, test } from 'vitest';
import { tempFolder } from '../../../hack/lib/owned.js';
import { journalPath } from '../../../src/agent/os-config/journal.js';
import { lastAppliedPath } from '../../../src/agent/os-config/model.js';
import { HostRoot } from '../../../src/host/root.js';
import { contentsOf, fromImage, inline, osConfig, put } from '../../support/os-config.js';
import { ModelNode, ownUnit } from './model-node.js';

const unit = (name: string, more: object = {}) => ({ name: `${name}.service`, content: name, ...more });
const dropIns = (...names: string[]) => ({ dropIns: names.map((name) => ({ name, content: name })) });
const system = '/etc/systemd/system';

const version = memoize((n: 1 | 2 | 3) =>
  osConfig({
    files: [inline('/etc/a', `a${n}`), fromImage('/etc/b', `tool:${n}`), inline(`/etc/only-${n}`, '')],
    units: [
      unit('a', { filePaths: ['/etc/a'] }),
      unit('b', { filePaths: ['/etc/b'] }),
      unit('c', dropIns('kept.conf', `${n}.conf`)),
      unit('d', { enable: n !== 2 }),
      unit(`only-${n}`, dropIns('x.conf')),
      unit('same'),
    ],
  }),
);

async function nodeWith(...configs: string[]): Promise<ModelNode> {
  const node = new ModelNode();
  for (const config of configs) expect((await node.apply(config)).failures).toEqual([]);
  return node;
}

const commandsIn = (steps: readonly string[]) => steps.filter((step) => /^(restart|stop|pull) /.test(step));

test("an update takes Gardener's steps in Gardener's order, and leaves an unchanged unit alone", async () => {
  const node = await nodeWith(version(1));
  expect((await node.apply(version(2))).steps).toEqual([
    'write /etc/a',
    'pull tool:2',
    'write /etc/b',
    'write /etc/only-2',
    `write ${system}/c.service.d/2.conf`,
    `remove ${system}/c.service.d/1.conf`,
    `write ${system}/only-2.service.d/x.conf`,
    `write ${system}/only-2.service`,
    ...['enable a', 'enable b', 'enable c', 'disable d', 'enable only-2'].map((step) => `${step}.service`),
    'disable only-1.service',
    'stop only-1.service',
    `remove ${system}/only-1.service`,
    `remove ${system}/only-1.service.d/x.conf`,
    'reload',
    ...['stop d', 'restart a', 'restart b', 'restart c', 'restart only-2'].map((step) => `${step}.service`),
    'remove /etc/only-1',
    `write ${lastAppliedPath}`,
  ]);
  expect([node.disk.get(journalPath)?.mode, node.disk.get(lastAppliedPath)?.mode]).toEqual([0o600, 0o600]);

  const before = node.steps.length;
  await node.apply(version(2));
  expect(node.steps.slice(before)).toEqual([]);
});

test.each([
  ['the same config', 2],
  ['the config before it', 1],
  ['a newer config', 3],
] as const)('after a kill at any step, %s is applied in full', async (_name, next) => {
  const { state } = await nodeWith(version(next));
  let kills = 0;
  for (; ; kills++) {
    const node = await nodeWith(version(1));
    const from = node.steps.length;
    node.stepsToLive = kills;
    await node.apply(version(2)).catch(() => {});
    if (node.stepsToLive >= 0) break;
    expect(node.steps.slice(from, from + 1)).toEqual(kills === 0 ? [] : [`write ${journalPath}`]);
    node.stepsToLive = Infinity;
    expect((await node.apply(version(next))).failures).toEqual([]);
    expect(node.state, `killed after ${kills} steps`).toEqual(state);
    expect(node.steps.slice(from)).not.toContain('restart same.service');
    if (next === 2) expect(node.steps.slice(from).filter((step) => step.startsWith('restart'))).toHaveLength(4);
    expect((await node.apply(version(next))).steps).toEqual([]);
  }
  expect(kills).toBeGreaterThan(30);
});

test('drift is repaired, and only wrong content restarts a unit', async () => {
  const node = await nodeWith(version(1));
  node.disk.set('/etc/b', { text: 'edited', mode: 0o755 });
  node.disk.delete(`${system}/c.service.d/1.conf`);
  node.disk.set('/etc/a', { text: 'a1', mode: 0o666 });
  node.enabled.delete('same.service');
  const { steps } = await node.apply(version(1));
  expect(commandsIn(steps)).toEqual(['pull tool:1 pinned', 'restart b.service', 'restart c.service']);
  expect(node.state).toEqual((await nodeWith(version(1))).state);
});

test('a failing unit or image is named and retried, and the others restart once', async () => {
  const node = await nodeWith(version(1));
  node.failing.add('pull tool:2').add('restart a.service');
  const first = await node.apply(version(2));
  expect(first.failures).toEqual([
    { reason: 'OSCFailed', message: 'cannot write the file /etc/b: it is broken' },
    { reason: 'SystemDUnitRestart', message: 'cannot restart the unit a.service: it is broken' },
  ]);
  expect(first.steps).toContain('restart c.service');
  expect(first.steps).not.toContain('restart b.service');
  expect((await node.apply(version(2))).steps).toEqual(['pull tool:2', 'enable a.service', 'restart a.service']);
  expect(node.disk.get(lastAppliedPath)?.text).toBe(version(1));

  node.failing.clear();
  const last = await node.apply(version(2));
  expect(commandsIn(last.steps)).toEqual(['pull tool:2', 'restart a.service', 'restart b.service']);
  expect(node.state).toEqual((await nodeWith(version(2))).state);
});

test("withdrawing a config whose image failed leaves the node's own file and unit, which it never touched", async () => {
  const node = await nodeWith(version(1));
  node.disk.set('/usr/bin/os', { text: 'from the package', mode: 0o755 });
  node.disk.set(`${system}/os.service`, { text: 'by hand', mode: 0o644 });
  node.failing.add('pull typo:1');
  const units = [{ name: 'os.service', filePaths: ['/usr/bin/os'] }];
  const { failures } = await node.apply(osConfig({ files: [fromImage('/usr/bin/os', 'typo:1')], units }));
  expect(failures).toHaveLength(1);
  const { steps } = await node.apply(version(1));
  expect(steps.filter((step) => /\bos\b/.test(step))).toEqual([]);
});

test('no unit restarts until systemd has reloaded', async () => {
  const node = new ModelNode();
  node.failing.add('reload');
  expect(commandsIn((await node.apply(osConfig({ units: [unit('a')] }))).steps)).toEqual([]);
  node.failing.clear();
  expect(commandsIn((await node.apply(osConfig({ units: [unit('a')] }))).steps)).toEqual(['restart a.service']);
});

test("taking over from Gardener's agent restarts only what has changed since", async () => {
  const [same, changed] = [await nodeWith(version(1)), await nodeWith(version(1))];
  for (const node of [same, changed]) node.disk.delete(journalPath);
  expect((await same.apply(version(1))).steps).toEqual([]);
  expect((await changed.apply(version(2))).steps).not.toContain('restart same.service');
  expect(changed.state).toEqual((await nodeWith(version(2))).state);
});

test("what Gardener's agent applied in between is taken over too", async () => {
  const node = await nodeWith(version(1));
  const journal = node.disk.get(journalPath);
  await node.apply(version(2));
  node.disk.set(journalPath, { text: journal?.text ?? '', mode: 0o600 });
  expect(commandsIn((await node.apply(version(2))).steps)).toEqual([]);
});

test('a change to our own unit asks for one exit, and no restart', async () => {
  const node = new ModelNode();
  const config = osConfig({ units: [{ name: ownUnit, content: 'x' }] });
  const first = await node.apply(config);
  expect([first.ownRestartDue, commandsIn(first.steps), [...node.enabled]]).toEqual([true, [], [ownUnit]]);
  expect((await node.apply(config)).ownRestartDue).toBe(false);
});

test('a dropped unit that we only added to keeps running, and a file that we cannot get stays', async () => {
  const node = await nodeWith(
    osConfig({ files: [inline('/x', '')], units: [{ name: 'os.service', ...dropIns('1.conf') }] }),
  );
  const { steps } = await node.apply(osConfig({ files: [{ path: '/x', content: { secretRef: {} } }] }));
  expect(steps).toEqual([`remove ${system}/os.service.d/1.conf`, 'reload', `write ${lastAppliedPath}`]);
});

test.each(['our agent', "Gardener's agent"])(
  "dropping a unit that %s only added to leaves the node's own unit file and drop-ins",
  async (author) => {
    const node = new ModelNode();
    const own = [`${system}/containerd.service`, `${system}/containerd.service.d/proxy.conf`];
    for (const path of own) node.disk.set(path, { text: 'from the machine image', mode: 0o644 });
    await node.apply(osConfig({ units: [{ name: 'containerd.service', ...dropIns('1.conf') }] }));
    if (author !== 'our agent') node.disk.delete(journalPath);
    expect((await node.apply(osConfig({}))).steps).toEqual([
      `remove ${system}/containerd.service.d/1.conf`,
      'reload',
      `write ${lastAppliedPath}`,
    ]);
  },
);

test('a template is written and not run, and a deleted bootstrap file does not come back', async () => {
  const bootstrap = '/var/lib/kubelet/kubeconfig-bootstrap';
  const config = osConfig({ files: [inline(bootstrap, '')], units: [unit('t@')] });
  const node = await nodeWith(config);
  expect([node.running.size, node.disk.has(`${system}/t@.service`), node.disk.delete(bootstrap)]).toEqual([
    0,
    true,
    true,
  ]);
  expect((await node.apply(config)).steps).toEqual([]);
});

test('a journal of version 1 is resumed, and any other is refused without being quoted', async () => {
  const text = readFileSync(new URL('../../fixtures/os-config-v1.json', import.meta.url), 'utf8');
  const node = new ModelNode();
  node.disk.set(journalPath, { text, mode: 0o600 });
  node.disk.set('/etc/b', { text: 'from tool:1', mode: 0o755 });
  for (const name of ['a', 'b']) node.disk.set(`${system}/${name}.service`, { text: name, mode: 0o600 });
  expect(commandsIn((await node.apply(JSON.parse(text).config.text)).steps)).toEqual(['restart a.service']);

  for (const other of [JSON.stringify({ ...JSON.parse(text), version: 2 }), 'hunter2']) {
    node.disk.set(journalPath, { text: other, mode: 0o600 });
    await expect(node.apply(version(1))).rejects.toThrow(/^\S+ is damaged, or a newer tunebridge wrote it; [a-z ,]+$/);
  }
});

test("a later release's fields outlast an update and a takeover, at any depth, and cause no write", async () => {
  const node = await nodeWith(version(1));
  const read = () => JSON.parse(node.disk.get(journalPath)?.text ?? '');
  const later = {
    later: { a: [1] },
    config: { later: 2 },
    pulled: { '/etc/b': { later: 3 } },
    units: { 'a.service': { later: 4 }, 'same.service': { later: 5 } },
  };
  node.disk.set(journalPath, { text: JSON.stringify(merge(read(), later)), mode: 0o600 });
  const steps = node.steps.length;
  await node.apply(version(1));
  expect(node.steps).toHaveLength(steps);

  await node.apply(version(2));
  expect(read()).toMatchObject(merge({ config: { text: version(2) } }, later));
  node.disk.set(lastAppliedPath, { text: version(3), mode: 0o600 });
  await node.apply(version(3));
  expect(read()).toMatchObject(merge({ config: { text: version(3) } }, later));
});

function onDisk() {
  const outside = tempFolder('outside');
  const root = join(outside, 'root');
  mkdirSync(root);
  return { outside, root, node: new ModelNode(new HostRoot(root)) };
}

test('no link and no ".." leads a write or a removal out of the host root', async () => {
  const { outside, root, node } = onDisk();
  put(outside, '/victim', 'untouched');
  symlinkSync(outside, join(root, 'absolute'));
  symlinkSync('..', join(root, 'up'));
  symlinkSync(join(outside, 'victim'), join(root, 'last'));
  mkdirSync(join(root, system), { recursive: true });
  symlinkSync(outside, join(root, system, 'a.service.d'));
  const files = ['/absolute/victim', '/up/victim', '/../../dots', '/last'].map((path) => inline(path, 'ours'));
  expect((await node.apply(osConfig({ files, units: [unit('a')] }))).failures).toEqual([]);
  for (const path of [join(outside, 'victim'), 'victim', 'dots', 'last']) {
    expect(readFileSync(join(root, path), 'utf8')).toBe('ours');
  }
  expect((await node.apply(osConfig({}))).failures).toEqual([]);
  expect([existsSync(join(root, 'victim')), readFileSync(join(outside, 'victim'), 'utf8')]).toEqual([
    false,
    'untouched',
  ]);
});

test('two paths to one file are reported, and moving between them loses nothing', async () => {
  const { root, node } = onDisk();
  symlinkSync('usr/lib', join(root, 'lib'));
  const both = await node.apply(osConfig({ files: [inline('/lib/x', '1'), inline('/usr/lib/x', '2')] }));
  expect(both.failures).toMatchObject([{ message: expect.stringContaining('the same file as /lib/x') }]);
  await node.apply(osConfig({ files: [inline('/usr/lib/x', '2')] }));
  expect(contentsOf(join(root, 'usr'))).toEqual({ '/lib/x': '600 2' });
});

test("a file that was declared in a folder's place does not hold back the corrected config", async () => {
  const { root, node } = onDisk();
  put(root, '/etc/app/other', '');
  expect((await node.apply(osConfig({ files: [inline('/etc/app', 'x')] }))).failures).toHaveLength(1);
  expect((await node.apply(osConfig({ files: [inline('/etc/app/conf', 'x')] }))).failures).toEqual([]);
});

test("a config cannot replace the file that holds the kernel's originals", async () => {
  const config = osConfig({ files: [inline('/var/lib/tunebridge/state.json', '')] });
  await expect(new ModelNode().apply(config)).rejects.toThrow("is the agent's own");
});

test('a unit with no drop-ins loses its folder, except for declared files', async () => {
  const { root, node } = onDisk();
  put(root, `${system}/a.service.d/stray.conf`, '');
  await node.apply(osConfig({ files: [inline(`${system}/a.service.d/file.conf`, 'x')], units: [unit('a')] }));
  expect(contentsOf(join(root, system))).toEqual({ '/a.service': '600 a', '/a.service.d/file.conf': '600 x' });
});

test("the node's own files, links, units and drop-ins come back exactly when a config lets them go", async () => {
  const root = tempFolder('host');
  put(root, '/etc/a', 'mine', 0o640);
  put(root, `${system}/u.service`, 'my unit', 0o644);
  for (const name of ['x.conf', 'other.conf']) put(root, `${system}/u.service.d/${name}`, 'my drop-in', 0o644);
  symlinkSync('a', join(root, '/etc/link'));
  const before = contentsOf(join(root, 'etc'));
  const node = new ModelNode(new HostRoot(root));
  for (const text of ['one', 'two']) {
    const files = ['/etc/a', '/etc/link', '/etc/new'].map((path) => inline(path, text));
    const units = [unit('u', { content: text, ...dropIns('x.conf') })];
    expect((await node.apply(osConfig({ files, units }))).failures).toEqual([]);
    expect(contentsOf(join(root, 'etc'))).toMatchObject({ '/a': `600 ${text}`, '/link': `600 ${text}` });
  }
  const { failures, steps } = await node.apply(osConfig({}));
  expect([failures, steps]).toEqual([[], ['reload']]);
  expect([contentsOf(join(root, 'etc')), readlinkSync(join(root, '/etc/link'))]).toEqual([before, 'a']);
});

test("a copy is kept of the node's drop-in that a unit's folder takes with it, and none of a bootstrap token", async () => {
  const root = tempFolder('host');
  put(root, `${system}/u.service.d/mine.conf`, 'mine', 0o644);
  put(root, '/var/lib/kubelet/kubeconfig-bootstrap', 'old token');
  const files = [inline('/var/lib/kubelet/kubeconfig-bootstrap', 'token')];
  await new ModelNode(new HostRoot(root)).apply(osConfig({ files, units: [unit('u')] }));
  const { '/os-config.json': _, ...copies } = contentsOf(join(root, '/var/lib/tunebridge'));
  expect(copies).toEqual({ '/removed/%2Fetc%2Fsystemd%2Fsystem%2Fu.service.d%2Fmine.conf': '644 mine' });
});
