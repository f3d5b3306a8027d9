import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { holds, NET, newFleet, until } from '../../support/fleet.js';
import { management, needProgram, runProcess, tempFolder, tunebridge } from '../../support/index.js';
import { intercept } from '../bridge/interceptor.js';
import { prune } from './scenery.js';

function byHand(name: string, data = '[sysctl]\nvm.swappiness=7 # café\n') {
  const spec = { profile: [{ name, data }], recommend: [{ priority: 5, profile: name }] };
  return { metadata: { name, labels: { team: 'db' }, annotations: { why: 'latency' } }, spec };
}

async function cluster() {
  const fleet = await newFleet();
  const target = await fleet.register('blue');
  const saved = async () => {
    const { stdout } = await prune(fleet, 'saved', '--cluster', 'blue', '-o', 'yaml');
    return { text: stdout, tuneds: parseAllDocuments(stdout).map((document) => document.toJS()) };
  };
  return { fleet, target, saved };
}

describe.concurrent('a Tuned that was made by hand', () => {
  it('is saved before it is pruned or replaced, as kubectl apply and import take it, and our own is not', async () => {
    const kubectl = await needProgram('kubectl');
    const { fleet, target, saved } = await cluster();
    await Promise.all([target.createTuned(byHand('mine')), target.createTuned(byHand(NET)), fleet.edit(1)]);
    const controller = fleet.run('--adoption-delay', '0');
    await holds(target, { [NET]: '1' });
    await fleet.edit(2);
    await holds(target, { [NET]: '2' });
    await fleet.sources.deleteSource();
    await holds(target, {});
    await controller.stop();

    const { text, tuneds } = await saved();
    expect(tuneds.toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name))).toMatchObject([
      byHand('mine'),
      byHand(NET),
    ]);
    expect((await prune(fleet, 'saved', '--cluster', 'blue')).stdout).toMatch(/^mine +20\d\d-/m);

    const file = join(tempFolder('saved'), 'saved.yaml');
    writeFileSync(file, text);
    const env = { KUBECONFIG: target.hosted.kubeconfigFile() };
    expect(await runProcess(kubectl, ['apply', '-f', file], { env })).toMatchObject({ code: 0 });
    expect(await target.tuned('mine')).toMatchObject(byHand('mine'));
    expect(await tunebridge(['import', '-f', file, '--nodepool', 'workers'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('vm.swappiness=7'),
    });
  });

  it('is saved though it has our notes, and so is an edit by hand to one of ours', async () => {
    const { fleet, target, saved } = await cluster();
    await fleet.edit(1);
    fleet.run('--adoption-delay', '0');
    await fleet.reaches('blue', 'Synced');
    const { labels, annotations } = (await target.tuned(NET))!.metadata;
    const [twin, edit] = [NET.replace('net', 'twin'), byHand('edit').spec.profile];
    await target.createTuned({ metadata: { name: twin, labels, annotations }, spec: byHand('twin').spec });
    await holds(target, { [NET]: '1' });
    await target.hosted.admin.mergePatch('Tuned', `${target.namespace}/${NET}`, { spec: { profile: edit } });
    await holds(target, { [NET]: '1' });
    await fleet.edit(2);
    await holds(target, { [NET]: '2' });
    await fleet.sources.deleteSource();
    await holds(target, {});
    expect((await saved()).tuneds).toMatchObject([
      { metadata: { name: twin }, spec: byHand('twin').spec },
      { metadata: { name: NET }, spec: { profile: edit } },
    ]);
  });

  it('stays if the store is full, pushes no copy out, and goes when the store is emptied', async () => {
    const { fleet, target, saved } = await cluster();
    const large = (name: string) => byHand(name, `# ${'x'.repeat(400_000)}\n`);
    fleet.run('--adoption-delay', '0');
    await target.createTuned(large('first'));
    await holds(target, {});
    await target.createTuned(large('second'));
    const { problems } = await fleet.reaches('blue', 'Degraded', 'PruneHeld');
    expect(problems).toMatchObject([{ tuned: 'second', detail: expect.stringContaining('is full') }]);
    expect((await saved()).tuneds).toMatchObject([large('first')]);

    await management.admin.delete('ConfigMap', fleet.key('tunebridge-saved-blue'));
    await holds(target, {});
    await until(async () => expect((await saved()).tuneds).toMatchObject([large('second')]));
  });

  it('stays if its copy is refused, until that is approved', async () => {
    const { fleet, target } = await cluster();
    await target.createTuned(byHand('mine'));
    const inTheWay = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'tunebridge-saved-blue' },
      data: { a: '' },
    };
    await fleet.sources.put(inTheWay);
    const readOnly = await intercept(management, ({ method }) => (method === 'GET' ? undefined : 403));
    for (const flags of [['--kubeconfig', readOnly], []]) {
      const { code, stdout } = await fleet.command('sync', ...flags);
      expect([code, stdout]).toEqual([1, expect.stringContaining('cannot save a copy')]);
    }
    expect(await target.writes()).toEqual([]);
    await prune(fleet, 'approve', '--all');
    await fleet.command('sync');
    await holds(target, {});
    expect((await management.admin.get('ConfigMap', fleet.key('tunebridge-saved-blue'))).data).toEqual({ a: '' });
  });
});
