#!/usr/bin/env node
import { runProgram } from './cli/program.js';

// A reader such as `head` may leave before we finish writing.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

const code = await runProgram(process.argv, process);
process.stdout.write('', () => process.stderr.write('', () => process.exit(code)));
