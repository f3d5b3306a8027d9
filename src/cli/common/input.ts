import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { messageOf, UsageError } from '../../runtime/errors.js';
import { maxFileBytes } from '../../text/encoding.js';

/** Reads a file, or standard input for `-`. It stops just past the size limit, which the reader then names. */
export async function readInput(file: string, stdin: Readable, maxBytes: number = maxFileBytes): Promise<Buffer> {
  const stream: AsyncIterable<Buffer> = file === '-' ? stdin : createReadStream(file);
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of stream) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes > maxBytes) break;
    }
  } catch (error) {
    throw new UsageError(`cannot read ${file}: ${messageOf(error)}`);
  }
  return Buffer.concat(chunks);
}

export function inputName(file: string): string {
  return file === '-' ? 'standard input' : file;
}
