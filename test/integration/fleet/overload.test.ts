import { describe, expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { newIdentity } from '../../support/identities.js';
import { hosted, management, relayTo } from '../../support/index.js';
import { Pair } from '../../support/pair.js';
import { intercept } from '../bridge/interceptor.js';

const FLOW_CONTROL = 'flowcontrol.apiserver.k8s.io/v1';

/** Has the server answer 429 to all but one of this account's writes at a time. Returns what ends that. */
async function throttle(user: string, name: string): Promise<() => Promise<void>> {
  const limited = { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } };
  const writes = { verbs: ['create', 'update'], apiGroups: [''], resources: ['*'], namespaces: ['*'] };
  const rules = [{ subjects: [{ kind: 'User', user: { name: user } }], resourceRules: [writes] }];
  for (const [kind, spec] of Object.entries({
    PriorityLevelConfiguration: { type: 'Limited', limited },
    FlowSchema: { priorityLevelConfiguration: { name }, matchingPrecedence: 100, rules },
  }))
    await management.admin.create({ apiVersion: FLOW_CONTROL, kind, metadata: { name }, spec });
  const schema = `${FLOW_CONTROL}/FlowSchema`;
  await until(async () => (await management.admin.get(schema, name)).status?.conditions?.[0]?.status === 'False');
  return () => management.admin.delete(schema, name);
}

describe.concurrent('under overload', () => {
  it('an edit that no leader has carried does not wait behind the start of the other clusters', async () => {
    const fleet = await newFleet();
    const relay = await relayTo(hosted);
    await relay.hang();
    const kubeconfig = hosted.kubeconfig({ server: relay.url });
    const hung = Array.from({ length: 100 }, (_, index) => `hung-${index}`);
    await Promise.all(
      hung.map((name) => fleet.register(name, { kubeconfig, target: new Pair(management, hosted, name) })),
    );
    // It comes last in every list.
    const target = await fleet.register('working');
    const leader = fleet.run();
    await fleet.reaches('working', 'Synced');
    const standby = fleet.run();
    await logged(standby, 'standing by');

    leader.signal('SIGSTOP');
    await fleet.sources.putSource({ text: tunedText({ value: 1 }), labels: { 'tunebridge.dev/cluster': 'working' } });
    await leader.kill();
    await holds(target, { [NET]: '1' });
    const served = () => standby.logs().flatMap(({ msg, cluster }) => (msg === 'serving the cluster' ? cluster : []));
    await until(() => served().length > hung.length);
    expect(served().indexOf(fleet.key('working'))).toBeLessThan(hung.length / 2);
  });

  it('an edit is told though its cluster has yet to have its turn', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await fleet.edit(1);
    let isBusy = true;
    const kubeconfig = await intercept(management, ({ method, path }) =>
      isBusy && method === 'POST' && path.includes('/configmaps') ? 503 : undefined,
    );
    const controller = fleet.run('--kubeconfig', kubeconfig, '--leader-election-namespace', fleet.namespace);
    await logged(controller, 'cannot claim the cluster');
    await fleet.edit(2);
    await logged(controller, 'net.core.somaxconn 1 → 2');
    isBusy = false;
    await holds(target, { [NET]: '2' });
  });

  it('a management cluster that answers 429 loses no claim, status, Event or record of an edit', async () => {
    const fleet = await newFleet();
    const names = Array.from({ length: 12 }, (_, index) => `c${index}`);
    const targets = await Promise.all(names.map((name) => fleet.register(name)));
    await fleet.edit(1);
    const { user, token } = await newIdentity(management, fleet.namespace);
    const release = await throttle(user, fleet.namespace);
    const controller = fleet.run('--kubeconfig', management.kubeconfigFile({ token, namespace: fleet.namespace }));
    await until(async () => (await management.audit({ user })).some((one) => one.responseStatus?.code === 429));
    await Promise.any(names.map((name) => fleet.reaches(name, 'Synced')));
    await fleet.edit(2);
    await release();

    await Promise.all(targets.map((target) => holds(target, { [NET]: '2' })));
    await Promise.all(names.map((name) => fleet.reaches(name, 'Synced')));
    const events = () => management.admin.list('Event', fleet.namespace);
    await until(async () => expect(await events()).toMatchObject([{ reason: 'TuningEdited' }]));
    await until(() => management.admin.get('ConfigMap', fleet.key('tunebridge-edits')));
    expect(controller.stderr).not.toContain('the Lease is lost');
  });
});
