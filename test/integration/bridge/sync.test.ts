import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { eventually, hosted, management, newPair, type Pair, tunebridge, tunedText } from '../../support/index.js';
import { convergedPair, createAsOperator, hostedName, net } from './scenery.js';

const created = hostedName('net', 'infra');
const deleted = hostedName('net', 'gone');

/** One update, one create, one delete, and a warning that would get an Event. */
async function pairWithWork(): Promise<Pair> {
  const pair = await convergedPair();
  await pair.putSource({ text: tunedText({ value: 1 }) });
  await pair.putSource({ pool: 'infra', text: `${tunedText()}  colour: blue\n` });
  await createAsOperator(pair, 'gone');
  return pair;
}

async function expectNoWrites(pair: Pair): Promise<void> {
  expect(await pair.writes()).toEqual([]);
  expect(await management.writes({ namespace: pair.namespace })).toEqual([]);
}

describe.concurrent('sync', () => {
  test('creates, updates and deletes in one pass, and a second pass writes nothing', async () => {
    const pair = await pairWithWork();
    const { code, stdout } = await pair.sync();
    expect(code).toBe(0);
    for (const line of [`created ${created}`, `updated ${net}`, `deleted ${deleted}`]) expect(stdout).toContain(line);
    expect(await pair.values()).toEqual({ [net]: '1', [created]: '4096' });

    const again = await pair.sync('-o', 'yaml');
    expect(parse(again.stdout).clusters).toMatchObject([{ state: 'Synced', changes: [] }]);
    expect(await pair.writes()).toHaveLength(3);
    expect(await pair.events()).toMatchObject([{ type: 'Warning', reason: 'UnknownField' }]);
  });

  test('exits 1 for an unreadable source, having synced the others', async () => {
    const pair = await newPair();
    await pair.putSource();
    await pair.putSource({ pool: 'infra', text: 'oops: [' });
    const { code, stdout } = await pair.sync('-o', 'json');
    expect(code).toBe(1);
    expect(JSON.parse(stdout).clusters).toMatchObject([
      {
        state: 'Degraded',
        changes: [{ verb: 'create', tuned: net }],
        problems: [{ reason: 'InvalidSyntax', source: `${pair.namespace}/tuned-infra`, line: 1 }],
      },
    ]);
  });

  test("takes the context's namespace and KUBECONFIG, and sees no other namespace", async () => {
    const [pair, other] = await Promise.all([newPair(), newPair()]);
    await pair.putSource();
    await other.putSource({ pool: 'infra' });
    const flags = ['--hosted-kubeconfig', hosted.kubeconfigFile(), '--target-namespace', pair.namespace];
    const env = { KUBECONFIG: management.kubeconfigFile({ namespace: pair.namespace }) };
    expect((await tunebridge(['sync', ...flags], { env })).code).toBe(0);
    expect(await pair.values()).toEqual({ [net]: '4096' });

    await tunebridge(['sync', ...flags, '-n', other.namespace], { env });
    expect(await pair.values()).toEqual({ [created]: '4096' });
  });
});

describe.concurrent('nothing is written on either side by', () => {
  test('sync --dry-run', async () => {
    const pair = await pairWithWork();
    const { code, stdout } = await pair.sync('--dry-run');
    expect(code).toBe(0);
    for (const line of [`create ${created}`, `update ${net}`, `delete ${deleted}`]) {
      expect(stdout).toContain(`would ${line}`);
    }
    await expectNoWrites(pair);
  });

  test('diff', async () => {
    const pair = await pairWithWork();
    expect((await pair.diff()).code).toBe(1);
    await expectNoWrites(pair);
  });

  test('run --dry-run, which logs each change once', async () => {
    const pair = await pairWithWork();
    const controller = pair.run('--dry-run');
    const intents = () => controller.logs().flatMap((entry) => (entry.dryRun ? `${entry.verb} ${entry.tuned}` : []));
    await eventually(() => intents().length === 3, { timeoutMs: 60_000 });
    await pair.putSource({ text: `${tunedText({ value: 1 })}---\n${tunedText({ name: 'vm' })}` });
    const later = `create ${hostedName('vm', 'workers')}`;
    await eventually(() => intents().includes(later));
    expect(await controller.stop()).toBe(0);
    expect(intents().toSorted()).toEqual([`create ${created}`, later, `delete ${deleted}`, `update ${net}`]);
    await expectNoWrites(pair);
  });
});
