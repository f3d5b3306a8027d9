import { type ProgramName, runProgram } from './cli/program.js';

/** Runs this process's command line, and exits. */
export async function launch(name: ProgramName): Promise<void> {
  // A reader such as `head` may leave before we finish writing.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  const code = await runProgram(process.argv, process, name);
  process.stdout.write('', () => process.stderr.write('', () => process.exit(code)));
}
