import { createHash } from 'node:crypto';
import type { InlineContent } from '../../api/inline-content.js';
import type { ImageSource } from './image/images.js';
import type { InPlaceSettings } from './in-place.js';

export const gardenerUnit = 'gardener-node-agent.service';
/** Gardener's agent plans against this file, so keeping it current lets either agent take over from the other. */
export const lastAppliedPath = '/var/lib/gardener-node-agent/last-applied-osc.yaml';
/** Credentials that a node needs only until it has joined. */
export const bootstrapPaths: readonly string[] = [
  '/var/lib/kubelet/kubeconfig-bootstrap',
  '/var/lib/gardener-node-agent/credentials/bootstrap-token',
];

export interface DesiredFile {
  readonly path: string;
  readonly mode: number;
  /** Inline content stays encoded until it is written. */
  readonly source: InlineContent | ImageSource;
  /** The SHA-256 of inline content, or of the names that lead to a file in an image. */
  readonly identity: string;
}

export interface DesiredUnit {
  readonly name: string;
  readonly enabled: boolean;
  readonly action: 'restart' | 'stop';
  /** Its drop-ins, and its unit file if it `hasFile`. */
  readonly files: readonly DesiredFile[];
  readonly dropIns: readonly string[];
  readonly hasFile: boolean;
  readonly filePaths: readonly string[];
  /** Changes with any field of the unit, and with any file that it depends on. */
  readonly fingerprint: string;
}

/** One config as it applies to one node. */
export interface DesiredState {
  readonly files: readonly DesiredFile[];
  readonly units: readonly DesiredUnit[];
  /** Declared, but with content that we cannot get. What is there stays. */
  readonly skippedPaths: readonly string[];
  /** What the config asks for and does not get, by name. */
  readonly unapplied: readonly string[];
  readonly kubernetesVersion?: string;
  /** Only for a pool that is updated in place. */
  readonly inPlace?: InPlaceSettings;
}

/** A cause names a field or a path, and never quotes content. */
export type Reading<T> =
  { readonly state: 'read'; readonly value: T } | { readonly state: 'invalid'; readonly causes: readonly string[] };

export function unitPath(name: string): string {
  return `/etc/systemd/system/${name}`;
}

export function dropInFolder(name: string): string {
  return `${unitPath(name)}.d`;
}

const tieName = 'tunebridge-restart.conf';

/** The drop-in that ties a socket and its service for one restart. */
export function tiePath(name: string): string {
  return `${dropInFolder(name)}/${tieName}`;
}

export function isTie(path: string): boolean {
  return path.startsWith(unitPath('')) && path.endsWith(`.d/${tieName}`);
}

/** The socket that a path is the unit file or a drop-in of. */
export function socketAt(path: string): string | undefined {
  return /\/systemd\/system\/(\w[\w:.@\\-]*\.socket)(?:\.d\/[^/]+)?$/.exec(path)?.[1];
}

export function isInside(path: string, folder: string): boolean {
  return path.startsWith(`${folder}/`);
}

/** Only the instances of a template can run. */
export function isTemplate(name: string): boolean {
  return /@\.[a-z]+$/.test(name);
}

/** `a@.service` for `a@one.service`. Only an instance has one. */
export function templateOf(name: string): string | undefined {
  return name.includes('@') && !isTemplate(name) ? name.replace(/@.*\./, '@.') : undefined;
}

export function sha256(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}
