import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../hack/lib/eventually.js';
import type { Editor } from './editor.js';
import { ORIGINALS, TARGET_NAMESPACE, type World } from './world.js';

export const PATIENCE = { timeoutMs: 180_000, intervalMs: 250 };
const QUIET_MS = 10_000;

/** Makes one more edit of each kind, and waits until every node has it. */
export async function converge({ management, nodes }: World, editor: Editor): Promise<void> {
  await editor.editSource();
  await editor.editScope(true);
  // A node that is still Degraded by a fault would rightly fail the rollout.
  await eventually(async () => {
    for (const { name, server } of nodes) {
      const { status } = await server.admin.get('Profile', `${TARGET_NAMESPACE}/${name}`);
      assert.equal(conditionOf(status, 'Degraded'), 'False', `${name} is Degraded: ${JSON.stringify(status)}`);
    }
  }, PATIENCE);
  await editor.editFleetTuning();
  await eventually(async () => {
    for (const { host } of nodes) assert.deepEqual(valuesOn(host), editor.wanted);
    const { metadata, status } = await management.admin.get('tunebridge.dev/v1alpha1/FleetTuning', 'baseline');
    assert.equal(status.observedGeneration, metadata.generation);
    assert.equal(conditionOf(status, 'Ready'), 'True', `the rollout is not over: ${JSON.stringify(status)}`);
  }, PATIENCE);
}

/** Waits for a stretch in which nothing is written but Leases. */
export async function goQuiet({ management, hosted }: World): Promise<void> {
  const writes = async (): Promise<string[][]> =>
    (await Promise.all([management, ...hosted].map((server) => server.writes()))).map((entries) =>
      entries.filter(({ objectRef }) => objectRef?.resource !== 'leases').map(({ requestURI }) => requestURI),
    );
  await eventually(async () => {
    const before = await writes();
    await sleep(QUIET_MS);
    const since = (await writes()).flatMap((all, index) => all.slice(before[index]?.length));
    assert.deepEqual(since, []);
  }, PATIENCE);
}

export async function revert({ nodes }: World): Promise<void> {
  for (const { agent, host, disk } of nodes) {
    await agent.end('SIGTERM');
    await agent.runOnce('--revert');
    assert.deepEqual(valuesOn(host), ORIGINALS);
    assert.deepEqual(disk.files(), []);
  }
}

function valuesOn(host: { read(key: string): string | undefined }): Record<string, string | undefined> {
  return Object.fromEntries(Object.keys(ORIGINALS).map((key) => [key, host.read(key)]));
}

function conditionOf(status: { conditions: Record<string, string>[] }, wanted: string): string | undefined {
  return status.conditions.find(({ type }) => type === wanted)?.status;
}
