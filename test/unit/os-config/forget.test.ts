import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { forgetEmptyConfig } from '../../../src/agent/os-config/forget.js';
import { journalPath } from '../../../src/agent/os-config/journal.js';
import { lastAppliedPath } from '../../../src/agent/os-config/model.js';
import { HostRoot } from '../../../src/host/root.js';

const config = { text: 'ours\n', hostName: 'n' };
const empty = { version: 1, config, files: [], pulled: {}, units: {}, due: [], restarting: {}, reloadDue: false };

test.for<[string, object, string, string[]]>([
  ['an empty config is forgotten', {}, 'ours', []],
  ['one that has a file is kept', { files: ['/etc/a'] }, 'ours', [journalPath, lastAppliedPath]],
  ["what Gardener's agent has applied since is kept", {}, 'theirs', [lastAppliedPath]],
])('on a revert, %s', async ([, journal, lastApplied, kept]) => {
  const host = new ScratchHost({
    [journalPath]: JSON.stringify({ ...empty, ...journal }),
    [lastAppliedPath]: lastApplied,
  });
  expect(await forgetEmptyConfig(new HostRoot(host.root))).toBe(kept.length === 0);
  expect([journalPath, lastAppliedPath].filter((path) => existsSync(host.path(path)))).toEqual(kept);
});
