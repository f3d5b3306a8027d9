import { isLoopback } from '../../../kube/endpoint.js';

export interface Reference {
  /** A host, perhaps with a port. */
  readonly registry: string;
  readonly repository: string;
  /** The digest if there is one, and else the tag. */
  readonly version: string;
}

export const digestPattern = /^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/;

const parts = /^(?<name>[^@]+?)(?::(?<tag>\w[\w.-]{0,127}))?(?:@(?<digest>.+))?$/;
const hostPattern = /^([a-zA-Z0-9][a-zA-Z0-9.-]*|\[[0-9a-fA-F:]+\])(:\d{1,5})?$/;
const componentPattern = /^[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*$/;

/** Reads an image's name as container runtimes do, Docker Hub's short forms included. */
export function parseReference(image: string): Reference | undefined {
  const { name, tag = 'latest', digest } = (image.length <= 600 ? parts.exec(image)?.groups : undefined) ?? {};
  if (name === undefined || (digest !== undefined && !digestPattern.test(digest))) return undefined;
  const [first = '', ...rest] = name.split('/');
  const hasHost = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  const [host, path] = hasHost ? [first, rest] : ['docker.io', [first, ...rest]];
  if (!hostPattern.test(host) || !URL.canParse(`https://${host}`)) return undefined;
  if (!path.every((component) => componentPattern.test(component))) return undefined;
  const isHub = host === 'docker.io' || host === 'index.docker.io';
  return {
    registry: isHub ? 'registry-1.docker.io' : host,
    repository: (isHub && path.length === 1 ? ['library', ...path] : path).join('/'),
    version: digest ?? tag,
  };
}

/** Whether a registry may send us to an address. Plain HTTP never leaves the machine, nor is it reached from outside. */
export function mayFollow(registry: URL, target: URL): boolean {
  return target.protocol === 'https:' || (target.protocol === 'http:' && isLoopback(registry) && isLoopback(target));
}
