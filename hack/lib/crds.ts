import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse, parseAllDocuments } from 'yaml';
import type { ApiEndpoint } from './endpoint.js';
import { eventually } from './eventually.js';
import type { Manifest } from './objects.js';

const OWN_CRDS = fileURLToPath(new URL('../../deploy/crds', import.meta.url));

export interface CrdName {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  /** By default the kind in lower case, plus "s". */
  readonly plural?: string;
}

export const HOSTED_CONTROL_PLANE: CrdName = {
  group: 'hypershift.openshift.io',
  version: 'v1beta1',
  kind: 'HostedControlPlane',
};

/** Installs the Tuned and Profile CRDs, from the folder UPSTREAM_CRDS or else our own, and waits until they are served. */
export async function installCrds(server: ApiEndpoint): Promise<void> {
  const folder = process.env.UPSTREAM_CRDS || OWN_CRDS;
  const crds = ['tuneds.tuned.openshift.io', 'profiles.tuned.openshift.io'].map((name) => {
    const crd = findCrd(folder, name);
    if (crd === undefined) throw new Error(`no YAML file in ${folder} defines the CRD ${name}`);
    return crd;
  });
  await Promise.all(crds.map((crd) => serve(server, crd)));
}

/** For a management server that the caller has to itself: every controller on a server drives its FleetTunings. */
export function installFleetTuningCrd(server: ApiEndpoint, folder = OWN_CRDS): Promise<void> {
  return serve(server, parse(readFileSync(join(folder, 'fleettunings.yaml'), 'utf8')));
}

export function installApprovalCrd(server: ApiEndpoint): Promise<void> {
  return serve(server, parse(readFileSync(join(OWN_CRDS, 'rolloutapprovals.yaml'), 'utf8')));
}

/**
 * Installs another project's CRD from UPSTREAM_CRDS, or else a namespaced stand-in that accepts any fields.
 * Both have a status subresource. It is safe to repeat, also from tests that run at once.
 */
export async function installOtherCrd(server: ApiEndpoint, name: CrdName): Promise<'upstream' | 'stand-in'> {
  const fallback = standIn(name);
  const folder = process.env.UPSTREAM_CRDS;
  const upstream = folder ? findCrd(folder, fallback.metadata.name) : undefined;
  await serve(server, upstream ?? fallback);
  return upstream ? 'upstream' : 'stand-in';
}

function findCrd(folder: string, name: string): Manifest | undefined {
  return readdirSync(folder)
    .filter((file) => /\.ya?ml$/.test(file))
    .map((file) => readFileSync(join(folder, file), 'utf8'))
    .filter((text) => text.includes(name)) // Parsing a large CRD takes a second.
    .flatMap((text) => parseAllDocuments(text).map((document): Manifest | null => document.toJS()))
    .filter((manifest) => manifest !== null)
    .find((manifest) => manifest.kind === 'CustomResourceDefinition' && manifest.metadata.name === name);
}

function standIn({ group, version, kind, plural = `${kind.toLowerCase()}s` }: CrdName) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
}

async function serve({ admin }: ApiEndpoint, crd: Manifest): Promise<void> {
  await admin.apply(crd);
  const { group, names, versions } = crd.spec;
  const version = versions.find((it: { served: boolean }) => it.served).name;
  await eventually(() => admin.list(`${group}/${version}/${names.kind}`), { timeoutMs: 60_000 });
}
