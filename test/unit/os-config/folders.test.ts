import { chmodSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../../../hack/lib/owned.js';
import { HostRoot } from '../../../src/host/root.js';
import { fromImage, inline, osConfig, put } from '../../support/os-config.js';
import { ModelNode } from './model-node.js';

const having = (...paths: string[]) => osConfig({ files: paths.map((path) => inline(`/etc/${path}`, 'ours')) });

/** A node on a real disk. `tree` gives all that is in its /etc. */
function nodeWith(prepare: (etc: string) => void = () => {}) {
  const root = tempFolder('host');
  const etc = join(root, 'etc');
  mkdirSync(etc);
  prepare(etc);
  const node = new ModelNode(new HostRoot(root));
  const describe = (name: string): string => {
    const stats = lstatSync(join(etc, name));
    return `${name} ${stats.mode.toString(8)} ${stats.isFile() ? readFileSync(join(etc, name), 'utf8') : ''}`;
  };
  const tree = () => readdirSync(etc, { recursive: true, encoding: 'utf8' }).toSorted().map(describe);
  const apply = async (...paths: string[]) => {
    expect((await node.apply(having(...paths))).failures).toEqual([]);
    for (const path of paths) expect(readFileSync(join(etc, path), 'utf8')).toBe('ours');
  };
  return { etc, node, tree, apply };
}

const hosts = {
  nothing: () => {},
  'a file': (etc: string) => put(etc, 'a', 'mine', 0o640),
  'a link': (etc: string) => {
    put(etc, 'target/b', 'mine');
    symlinkSync('target', join(etc, 'a'));
  },
  'a folder': (etc: string) => {
    put(etc, 'a/b/c', 'mine', 0o640);
    for (const name of ['a', 'a/b']) chmodSync(join(etc, name), 0o710);
  },
};

test.each([
  ['nothing', ['a', 'a/b', 'a/b/c', 'a']],
  ['nothing', ['a/b/c', '', 'a', 'a/b']],
  ['a file', ['a', 'a/b/c a/d', 'a', 'a/b']],
  ['a link', ['a', 'a/b', 'a/b/c']],
  ['a folder', ['a/b/c', 'a', 'a/b/c', 'a/b']],
] as const)('where the node had %s, one config each leads through %j and back', async (host, configs) => {
  const { node, tree, apply } = nodeWith(hosts[host]);
  const before = tree();
  for (const paths of configs) {
    await apply(...paths.split(' ').filter(Boolean));
    expect((await node.apply(having(...paths.split(' ').filter(Boolean)))).changes).toEqual([]);
  }
  await apply();
  expect(tree()).toEqual(before);
});

test.each([
  ['a file', 'a', 'a/b/c'],
  ['a folder', 'a/b/c', 'a'],
] as const)(
  'where the node had %s, a kill at any step from %s to %s and back loses nothing',
  async (host, from, to) => {
    for (let kills = 0, isKilled = true; isKilled; kills++) {
      const { node, tree, apply } = nodeWith(hosts[host]);
      const before = tree();
      await apply(from);
      node.stepsToLive = kills;
      await node.apply(having(to)).catch(() => {});
      // Once the node has its own back, that no longer gives way.
      const next = node.stepsToLive < 0 ? [from, to][kills % 3] : undefined;
      await node.apply(having()).catch(() => {});
      isKilled = node.stepsToLive < 0;
      node.stepsToLive = Infinity;
      if (next !== undefined) await apply(next);
      await apply();
      expect(tree(), `killed after ${kills} steps`).toEqual(before);
    }
  },
);

test('nothing gives way to a file while the folder holds what is not ours, or the new content cannot be had', async () => {
  const { etc, node, tree, apply } = nodeWith();
  await apply('a/b');
  const ours = tree();
  node.failing.add('pull typo:1');
  expect((await node.apply(osConfig({ files: [fromImage('/etc/a', 'typo:1')] }))).failures).toHaveLength(1);
  expect(tree()).toEqual(ours);

  mkdirSync(join(etc, 'a/theirs'));
  const before = tree();
  const { failures } = await node.apply(having('a'));
  expect([failures, tree()]).toMatchObject([[{ message: expect.stringContaining('/etc/a/theirs') }], before]);
});

test("the node's own file does not give way to a folder", async () => {
  const { node, tree } = nodeWith(hosts['a file']);
  const before = tree();
  expect([(await node.apply(having('a/b'))).failures.length, tree()]).toEqual([1, before]);
});

test('a folder that others have filled stays, and the file that it displaced is kept for the admin', async () => {
  const { etc, apply } = nodeWith(hosts['a file']);
  for (const path of ['a', 'a/b']) await apply(path);
  put(etc, 'a/theirs', '');
  await apply();
  expect(readdirSync(join(etc, 'a'))).toEqual(['theirs']);
  expect(existsSync(join(etc, '../var/lib/tunebridge/removed/%2Fetc%2Fa'))).toBe(true);
});
