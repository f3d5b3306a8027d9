import { expect, test } from 'vitest';
import { createNode, type ReportOptions, report } from '../../../hack/lib/stand-in-agent.js';
import { newFleet, until } from '../../support/fleet.js';
import { defer, uniqueName, withNodes } from '../../support/index.js';
import { start } from './command.js';

const having = (text: string) => expect.stringContaining(text);

test('--wait follows a change through a real controller to the nodes', async () => {
  const fleet = await newFleet({ hosted: withNodes });
  const { admin } = withNodes;
  const pool = uniqueName('pool');
  const node = await createNode(admin, uniqueName('node'), { pool });
  defer(() => admin.delete('v1/Node', node.metadata.name));
  const target = await fleet.register('blue');
  const sysctls = (...args: string[]) => start(['sysctls', ...args, ...fleet.flags(), '--nodepool', pool, '--wait']);
  const answered = async (args: string[], options?: ReportOptions) => {
    const { output, ended } = sysctls(...args);
    await until(() => output.stderr.includes(`1 node of ${pool} is`));
    await report(admin, target.namespace, [node], options);
    return ended;
  };

  const alone = await sysctls('set', 'vm.swappiness=1', '--timeout', '100ms').ended;
  expect(alone).toMatchObject({ code: 1, stderr: having('check that a controller runs') });

  fleet.run();
  expect(await answered(['set', 'vm.swappiness=1'], { idle: ['vm.swappiness'] })).toMatchObject({
    code: 0,
    stdout: having('1 node has the change'),
    stderr: having('skip, defer or override vm.swappiness'),
  });
  expect(await answered(['set', 'vm.swappiness=2'], { outcome: 'error', message: 'refused' })).toMatchObject({
    code: 1,
    stderr: having('is Degraded'),
  });

  const overtaken = sysctls('set', 'vm.swappiness=3');
  await until(() => overtaken.output.stderr.includes('waiting'));
  await sysctls('set', 'vm.swappiness=4', '--timeout', '100ms').ended;
  expect(await overtaken.ended).toMatchObject({ code: 1, stderr: having('someone else has changed vm.swappiness') });
});
