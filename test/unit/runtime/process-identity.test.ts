import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { isProcessGone, processIdentity } from '../../../src/runtime/process-identity.js';

it('takes a process for ended only where its ID can be looked up', () => {
  const ours = processIdentity();
  const ended = ours.replace(/\d+$/, `${spawnSync('true').pid}`);
  const elsewhere = ended.replace(/_[0-9a-f]{16}(_\d+)$/, `_${'0'.repeat(16)}$1`);
  expect([ours, ended, elsewhere, 'pod_1234', ''].map(isProcessGone)).toEqual([false, true, false, false, false]);
});
