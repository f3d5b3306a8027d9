import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { newNode, started } from '../../support/agent.js';
import { newIdentity } from '../../support/identities.js';
import { eventually, withNodes } from '../../support/index.js';

test('a node boots only with tuning under which it has reported', async () => {
  const host = new ScratchHost({ 'vm.swappiness': 60, '/run/systemd/system/other.service': '' });
  const node = await newNode(host);
  const identity = await newIdentity(withNodes, node.namespace);
  const [apiGroup, metadata] = ['rbac.authorization.k8s.io', { name: node.name }];
  const rules = [{ apiGroups: [''], resources: ['nodes'], verbs: ['*'] }];
  const binding = {
    roleRef: { apiGroup, kind: 'ClusterRole', ...metadata },
    subjects: [{ kind: 'User', name: identity.user }],
  };
  await withNodes.admin.create({ apiVersion: `${apiGroup}/v1`, kind: 'ClusterRole', metadata, rules });
  await withNodes.admin.create({ apiVersion: `${apiGroup}/v1`, kind: 'ClusterRoleBinding', metadata, ...binding });
  const atBoot = () => /^w .* (\d+)\\x0a$/m.exec(host.read('/var/lib/tunebridge/boot-values.conf') ?? '')?.[1];

  await node.tune('[sysctl]\nvm.swappiness=10');
  const agent = await started(node.start('--kubeconfig', withNodes.kubeconfigFile({ token: identity.token })));
  await eventually(() => expect(atBoot()).toBe('10'));

  // The watch of Tuneds stays open, and every write to the Profile is refused.
  await identity.allow('tuneds');
  const review = {
    user: identity.user,
    resourceAttributes: { namespace: node.namespace, verb: 'patch', resource: 'profiles' },
  };
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  await eventually(
    async () => !(await withNodes.admin.request('POST', path, { body: { spec: review } })).status.allowed,
  );
  await node.tune('[sysctl]\nvm.swappiness=20');
  await eventually(() => agent.stderr.includes('cannot report'));
  expect([host.read('vm.swappiness'), atBoot()]).toEqual(['20', '10']);

  await identity.allow('*');
  await eventually(() => expect(atBoot()).toBe('20'));
});
