import { ApiError } from '../../../hack/lib/connection.js';
import type { KubeObject } from '../../../hack/lib/objects.js';
import { parseSelector, selects } from '../../../src/api/selector.js';
import { Objects, type Query } from './objects.js';

const NAMESPACED = ['ConfigMap', 'Event', 'Lease', 'Profile', 'Secret', 'Tuned'];
const RESOURCES = [...NAMESPACED, 'FleetTuning', 'Namespace', 'Node', 'RolloutApproval'].map((kind) => ({
  kind,
  name: `${kind.toLowerCase()}s`,
  namespaced: NAMESPACED.includes(kind),
}));
const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?(\/status)?$/;

export interface ApiRequest {
  readonly verb: 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'apply' | 'delete';
  readonly resource: string;
  readonly namespace: string;
  readonly name: string;
  readonly isStatus: boolean;
  readonly parameters: URLSearchParams;
}

export function requestOf(method: string, { pathname, searchParams }: URL, contentType = ''): ApiRequest {
  const [, namespace = '', resource = '', name = '', status] = PATH.exec(pathname) ?? [];
  const verbs: Record<string, ApiRequest['verb']> = {
    POST: 'create',
    PUT: 'update',
    PATCH: contentType.includes('apply') ? 'apply' : 'patch',
    DELETE: 'delete',
  };
  const verb = verbs[method] ?? (name ? 'get' : searchParams.has('watch') ? 'watch' : 'list');
  return { verb, resource, namespace, name, isStatus: status !== undefined, parameters: searchParams };
}

/** The verbs that the controller and the benchmark use. It has no schemas, admission, authorisation or storage. */
export class SimulatedApi {
  readonly #resources = new Map(RESOURCES.map(({ name }) => [name, new Objects()]));
  /** By token, what is left of each list that is being paged. */
  readonly #rests = new Map<string, { items: KubeObject[]; resourceVersion: string }>();
  #tokens = 0;

  answer(request: ApiRequest, body: any): object {
    const { verb, resource, namespace, isStatus } = request;
    if (resource === '') return { resources: RESOURCES };
    if (verb === 'list') return this.#page(request);
    const objects = this.#objectsOf(request);
    const before = objects.find(namespace, request.name || body.metadata.name);
    if (verb === 'create' && before) throw new ApiError(409, 'it exists');
    if (!before) {
      if (verb === 'create' || verb === 'apply') return objects.put(namespace, body, undefined);
      throw new ApiError(404, 'it does not exist');
    }
    if (verb === 'delete') objects.delete(namespace, before);
    if (verb === 'get' || verb === 'delete') return before;
    const wanted = verb === 'update' ? body : merged(before, body);
    const { resourceVersion } = wanted.metadata;
    const after = isStatus
      ? { ...before, metadata: { ...before.metadata, resourceVersion }, status: wanted.status }
      : { ...wanted, ...(before.status && { status: before.status }) };
    return objects.put(namespace, after, before);
  }

  watch(request: ApiRequest, onEvent: (event: object) => void): () => void {
    return this.#objectsOf(request).watch(queryOf(request), Number(request.parameters.get('resourceVersion')), onEvent);
  }

  #page(request: ApiRequest): object {
    const [objects, token] = [this.#objectsOf(request), request.parameters.get('continue') ?? ''];
    const rest = this.#rests.get(token) ?? { items: objects.list(queryOf(request)), resourceVersion: objects.version };
    this.#rests.delete(token);
    const items = rest.items.splice(0, Number(request.parameters.get('limit') ?? Infinity));
    const next = rest.items.length > 0 ? String(++this.#tokens) : undefined;
    if (next !== undefined) this.#rests.set(next, rest);
    return { metadata: { resourceVersion: rest.resourceVersion, continue: next }, items };
  }

  #objectsOf({ resource }: ApiRequest): Objects {
    const objects = this.#resources.get(resource);
    if (objects === undefined) throw new ApiError(404, `there are no ${resource}`);
    return objects;
  }
}

function queryOf({ namespace, parameters }: ApiRequest): Query {
  const selector = parseSelector(parameters.get('labelSelector') ?? '') ?? [];
  const name = /^metadata\.name=(.+)/.exec(parameters.get('fieldSelector') ?? '')?.[1];
  return {
    namespace,
    matches: ({ metadata }) => metadata.name === (name ?? metadata.name) && selects(selector, metadata.labels ?? {}),
  };
}

/** By the rules of a JSON merge patch. */
function merged(target: any, patch: any): any {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}
