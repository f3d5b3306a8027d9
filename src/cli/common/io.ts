/** The process, as far as a command may know it. */
export interface Io {
  readonly stdin: NodeJS.ReadStream;
  readonly stdout: NodeJS.WriteStream;
  readonly stderr: NodeJS.WriteStream;
  readonly env: NodeJS.ProcessEnv;
}

export const exit = { fine: 0, findings: 1, cannotRun: 2 } as const;
export type ExitCode = (typeof exit)[keyof typeof exit];
