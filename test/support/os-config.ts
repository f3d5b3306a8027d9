import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';

export function hexOf(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}

export function osConfig(spec: object, status?: object): string {
  const type = { apiVersion: 'extensions.gardener.cloud/v1alpha1', kind: 'OperatingSystemConfig' };
  return stringify({ ...type, spec: { type: 'debian', purpose: 'reconcile', ...spec }, status }, { version: '1.1' });
}

export function inline(path: string, data: string, more: object = {}) {
  return { path, content: { inline: { encoding: '', data } }, ...more };
}

export function fromImage(path: string, image: string, filePathInImage = '/tool') {
  return { path, permissions: 0o755, content: { imageRef: { image, filePathInImage } } };
}

export function put(root: string, path: string, content: string, mode = 0o600): void {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), content, { mode });
}

/** Each file under a folder, as its mode and its text. */
export function contentsOf(folder: string): Record<string, string> {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  return Object.fromEntries(
    names.flatMap((name) => {
      const stats = statSync(join(folder, name));
      if (!stats.isFile()) return [];
      return [[`/${name}`, `${(stats.mode & 0o7777).toString(8)} ${readFileSync(join(folder, name), 'utf8')}`]];
    }),
  );
}
