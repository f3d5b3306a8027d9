import { describeProblem, type Problem, type Severity } from '../../api/problem.js';
import type { ClusterState } from '../../api/status.js';
import { printable } from '../../runtime/errors.js';
import type { Io } from './io.js';

const codes = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;
export type Colour = keyof typeof codes;
export type Paint = (colour: Colour | undefined, text: string) => string;

export function painterFor(stream: { readonly isTTY?: boolean }, env: NodeJS.ProcessEnv): Paint {
  const coloured = stream.isTTY === true && !env.NO_COLOR && env.TERM !== 'dumb';
  return (colour, text) => (coloured && colour !== undefined ? `\x1b[${codes[colour]}m${text}\x1b[0m` : text);
}

export type Cell = string | { readonly text: string; readonly colour: Colour | undefined };

const stateColours: Readonly<Record<ClusterState, Colour>> = {
  Unknown: 'red',
  Degraded: 'red',
  Syncing: 'yellow',
  Paused: 'yellow',
  Synced: 'green',
};

export function stateCell(state: ClusterState): Cell {
  return { text: state, colour: stateColours[state] };
}

/** Columns as kubectl prints them. */
export function table(header: readonly string[], rows: readonly (readonly Cell[])[], paint: Paint): string {
  const all = [header, ...rows].map((row) =>
    row.map((cell) => (typeof cell === 'string' ? { text: cell, colour: undefined } : cell)),
  );
  const widths = header.map((_, column) =>
    all.reduce((widest, row) => Math.max(widest, row[column]?.text.length ?? 0), 0),
  );
  const lines = all.map((row) =>
    row
      .map(({ text, colour }, column) => paint(colour, text) + ' '.repeat((widths[column] ?? 0) - text.length))
      .join('   '),
  );
  return lines.map((line) => `${line.trimEnd()}\n`).join('');
}

const severityColours: Readonly<Record<Severity, Colour>> = { error: 'red', warning: 'yellow', note: 'cyan' };

export function severityLabel(severity: Severity, paint: Paint): string {
  return paint(severityColours[severity], `${severity}:`);
}

/** Writes to standard error. The caller makes untrusted text safe. */
export function say({ stderr, env }: Io, severity: Severity, text: string): void {
  stderr.write(`${severityLabel(severity, painterFor(stderr, env))} ${text}\n`);
}

export function problemLine(problem: Problem, paint: Paint): string {
  return `${severityLabel(problem.severity, paint)} ${printable(describeProblem(problem), 2000)}\n`;
}

export interface ProgressBar {
  readonly update: (done: number, total: number) => void;
  clear(): void;
}

/** Draws only on a terminal, and only for more than one cluster. */
export function progressBar(stream: NodeJS.WriteStream): ProgressBar {
  const width = 30;
  let drawn = false;
  return {
    update(done, total) {
      if (!stream.isTTY || total < 2) return;
      const filled = Math.floor((width * done) / total);
      stream.write(`\r[${'#'.repeat(filled)}${'.'.repeat(width - filled)}] ${done}/${total} clusters`);
      drawn = true;
    },
    clear() {
      if (drawn) stream.write('\r\x1b[K');
    },
  };
}
