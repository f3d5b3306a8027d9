import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import once from 'lodash/once.js';

const sweepEveryBytes = 2 ** 18;

const collector = once((): unknown => {
  setFlagsFromString('--expose-gc');
  return runInNewContext('gc');
});

/**
 * Passes chunks on until there are too many. Left alone, V8 lets some 60 MiB of spent chunks pile up before it
 * collects, and the allocator never gives that back, so young objects are swept as the bytes go by.
 */
export async function* atMost(chunks: AsyncIterable<Buffer>, maxBytes: number, what: string): AsyncGenerator<Buffer> {
  let bytes = 0;
  let sweptAtBytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new Error(`${what} is larger than ${maxBytes} bytes`);
    yield chunk;
    if (bytes - sweptAtBytes < sweepEveryBytes) continue;
    sweptAtBytes = bytes;
    const collect = collector();
    if (typeof collect === 'function') Reflect.apply(collect, undefined, [{ type: 'minor' }]);
  }
}
