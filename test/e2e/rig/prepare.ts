// Fills the cache while there is a network, and reports the image's size.
import { createReadStream, statSync } from 'node:fs';
import { createGzip } from 'node:zlib';
import { getProgram, MissingProgram } from '../../../hack/lib/programs.js';
import { getArtifacts } from './artifacts.js';

async function gzippedBytes(path: string): Promise<number> {
  let bytes = 0;
  for await (const chunk of createReadStream(path).pipe(createGzip())) bytes += chunk.length;
  return bytes;
}

const mib = (bytes: number): string => `${Math.round(bytes / 2 ** 20)} MiB`;

try {
  for (const program of ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const) {
    await getProgram(program);
  }
  for (const program of ['kubectl', 'helm'] as const) await getProgram(program);
  const { image, base } = await getArtifacts();
  const [whole, ofBase] = [statSync(image).size, statSync(base).size];
  const gzipped = await gzippedBytes(image);
  console.log(`The image takes ${mib(whole)}, of which ${mib(ofBase)} are its base, and ${mib(gzipped)} gzipped.`);
} catch (error) {
  if (!(error instanceof MissingProgram)) throw error;
  console.error(error.message);
  process.exit(2);
}
