/** How Kubernetes spells its paths and requests. */
import type { Collection } from './resource.js';
import type { WireRequest } from './transport.js';

export function apiPathOf({ resource, namespace }: Collection<unknown>, name?: string): string {
  const group = resource.apiVersion.includes('/') ? 'apis' : 'api';
  const scope = namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
  const object = name === undefined ? '' : `/${encodeURIComponent(name)}`;
  return `/${group}/${resource.apiVersion}${scope}/${resource.plural}${object}`;
}

export function apiQueryOf(collection: Collection<unknown>, parameters: Readonly<Record<string, string>>): string {
  const query = new URLSearchParams(parameters);
  if (collection.labelSelector) query.set('labelSelector', collection.labelSelector);
  if (collection.fieldSelector) query.set('fieldSelector', collection.fieldSelector);
  // Joined, it is one string. A watch would otherwise hold on to dozens of pieces.
  return [apiPathOf(collection), query.toString()].join('?');
}

export function readRequest(path: string, as?: string): WireRequest {
  const accept = as === undefined ? 'application/json' : `application/json;as=${as};g=meta.k8s.io;v=v1`;
  return { method: 'GET', path, headers: { accept, 'user-agent': 'tunebridge' } };
}

export function writeRequest(method: string, path: string, object: object): WireRequest {
  const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
  const headers = { accept: 'application/json', 'content-type': type, 'user-agent': 'tunebridge' };
  return { method, path, headers, body: JSON.stringify(object) };
}
