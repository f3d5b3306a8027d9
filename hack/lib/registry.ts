import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { launch } from './launch.js';
import { tempFolder } from './owned.js';
import { LOOPBACK, onFreePort } from './ports.js';

export interface OciRegistry {
  /** With its port, as an image's name starts. */
  readonly host: string;
  /** The file in which the registry keeps a blob or a manifest. */
  fileOf(digest: string): string;
  stop(): Promise<void>;
}

/** Starts the given `docker-registry` on loopback, without TLS. */
export function startRegistry(program: string): Promise<OciRegistry> {
  return onFreePort(async (port) => {
    const folder = tempFolder('registry');
    const host = `${LOOPBACK}:${port}`;
    const settings = join(folder, 'config.json');
    const storage = { filesystem: { rootdirectory: folder } };
    writeFileSync(settings, JSON.stringify({ version: '0.1', storage, http: { addr: host } }));
    const child = await launch(program, ['serve', settings], async () => {
      const reply = await fetch(`http://${host}/v2/`, { signal: AbortSignal.timeout(2000) });
      return reply.headers.has('docker-distribution-api-version');
    });
    const blobs = join(folder, 'docker/registry/v2/blobs/sha256');
    return {
      host,
      fileOf: (digest) => join(blobs, digest.slice(7, 9), digest.slice(7), 'data'),
      stop: () => child.kill(),
    };
  });
}
