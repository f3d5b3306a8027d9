import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { mustRun } from './child.js';

export interface EnvtestArchive {
  readonly name: string;
  readonly url: string;
  readonly sha512: string;
}

// From envtest-releases.yaml in kubernetes-sigs/controller-tools.
const VERSION = 'v1.36.2';
const SHA512: Readonly<Record<string, string>> = {
  'linux-amd64':
    'ea743186c8a799f5cf8faf16969f86189d003cb7d130e0ac4b58789f1e5748dcf30ebe91c837a10d5ac415383da3e10b9e64d65785c938c23e739781cfb76f08',
  'linux-arm64':
    '2d72ee985a8e262a3c57dc9f7f0fd891f6a8c7bf7ebaa2db6dc6d8eac8ae28181afe51c1f368b67756cdb40b10de9b205609e1726e5f27f7c6d824dd9c6649ac',
};
const RELEASES = 'https://github.com/kubernetes-sigs/controller-tools/releases/download';
const DOWNLOAD_TIMEOUT_MS = 10 * 60_000;

export function pinnedArchive(platform: string, arch: string): EnvtestArchive | undefined {
  const target = `${platform}-${arch === 'x64' ? 'amd64' : arch}`;
  const sha512 = SHA512[target];
  if (sha512 === undefined) return undefined;
  const name = `envtest-${VERSION}-${target}`;
  return { name, url: `${RELEASES}/envtest-${VERSION}/${name}.tar.gz`, sha512 };
}

/** Puts the archive's programs straight into `folder`. Nothing is written unless the checksum is right. */
export async function unpackEnvtest(archive: EnvtestArchive, folder: string): Promise<void> {
  const response = await fetch(archive.url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
  const bytes = new Uint8Array(await response.arrayBuffer());
  if (!response.ok) throw new Error(`${archive.url} answered ${response.status}`);

  const sha512 = createHash('sha512').update(bytes).digest('hex');
  if (sha512 !== archive.sha512) {
    throw new Error(`${archive.url} has the wrong checksum: its SHA-512 is ${sha512}, not ${archive.sha512}`);
  }
  await mkdir(folder, { recursive: true });
  await mustRun('tar', ['-xzf', '-', '--no-same-owner', '--strip-components=2', '-C', folder], { input: bytes });
}
