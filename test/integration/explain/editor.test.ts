import { pino } from 'pino';
import { expect, test } from 'vitest';
import { EditLog } from '../../../src/controller/sources/edits.js';
import { sourcesIn } from '../../../src/fleet/sources.js';
import { list } from '../../../src/kube/list.js';
import { BackgroundTimers } from '../../../src/runtime/background-timers.js';
import { systemClock } from '../../../src/runtime/clock.js';
import {
  defer,
  eventually,
  management,
  sourceConfigMap,
  tunedText,
  uniqueName,
  uniqueNamespace,
} from '../../support/index.js';
import { clientFor } from '../../support/kube-client.js';

test.each([
  { first: 'argocd', second: 'alice', change: { text: tunedText({ value: 1 }) } },
  { first: 'argocd', second: 'bob', change: { text: tunedText({ value: 1 }) } },
  { first: 'argocd', second: 'alice', change: { pool: 'others' } },
])(
  '$second is named for an edit within the second in which $first wrote: $change',
  async ({ first, second, change }) => {
    const namespace = await uniqueNamespace(management);
    const name = await eventually(async () => {
      const source = { namespace, name: uniqueName('tuned'), text: tunedText() };
      await management.admin.apply(sourceConfigMap(source), { fieldManager: first });
      const { metadata } = await management.admin.apply(sourceConfigMap({ ...source, ...change }), {
        fieldManager: second,
      });
      const [one, other] = metadata.managedFields;
      return one.time === other.time && source.name;
    });

    const { items } = await list(await clientFor(management.kubeconfigFile()), sourcesIn(namespace));
    expect(items.find((item) => item.name === name)?.provenance?.edit.manager).toBe(second);
  },
);

test('an edit that is told while we do not lead is stored once we do', async () => {
  const namespace = await uniqueNamespace(management);
  let isLeader = false;
  const mayWrite = () => isLeader;
  const context: any = {
    management: await clientFor(management.kubeconfigFile(), { mayWrite }),
    mayWrite,
    clock: systemClock,
    background: new BackgroundTimers(systemClock),
    logger: pino({ enabled: false }),
  };
  const log = new EditLog(context, async () => {});
  defer(() => log.close());
  const version = (value: string) => ({
    object: { namespace, name: 'tuned', uid: 'u', resourceVersion: value },
    content: value,
    statements: () => [{ name: 'vm.swappiness', value }],
  });
  log.note(version('1'), version('2'));
  await log.flush();

  isLeader = true;
  const { data } = await eventually(() => management.admin.get('ConfigMap', `${namespace}/tunebridge-edits`));
  expect(JSON.parse(data.tuned).edits).toMatchObject([{ revision: '2' }]);
});
