import { Readable } from 'node:stream';
import { runProgram } from '../../../src/cli/program.js';

/** Runs a command line in this process, which spares a start. `output` grows while it runs. */
export function start(args: readonly string[], input = '', isTTY = false) {
  const output = { stdout: '', stderr: '' };
  const stream = (name: keyof typeof output) => ({ isTTY, write: (text: string) => (output[name] += text) });
  const io: any = {
    stdin: Readable.from([Buffer.from(input)]),
    stdout: stream('stdout'),
    stderr: stream('stderr'),
    env: {},
  };
  return { output, ended: runProgram(['node', 'tunebridge', ...args], io).then((code) => ({ code, ...output })) };
}
