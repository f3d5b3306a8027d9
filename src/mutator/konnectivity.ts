import type { V1Deployment } from '@kubernetes/client-node';
import pick from 'lodash/pick.js';

const portNames = new Set(['server', 'agent', 'admin', 'health']);

/** Host ports would keep two control planes from sharing a node. */
export function withoutHostPorts(deployment: V1Deployment): V1Deployment {
  const result = structuredClone(deployment);
  for (const container of result.spec?.template?.spec?.containers ?? []) {
    if (container.name !== 'konnectivity-server') continue;
    container.ports &&= container.ports.map((port) =>
      portNames.has(port.name ?? '') ? pick(port, 'name', 'protocol', 'containerPort') : port,
    );
    delete container.livenessProbe?.httpGet?.host;
  }
  return result;
}
