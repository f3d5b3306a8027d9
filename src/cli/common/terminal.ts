import { describeProblem, type Problem, type Severity } from '../../api/problem.js';
import type { ClusterState } from '../../api/status.js';
import { printable } from '../../runtime/errors.js';
import type { Io } from './subcommand.js';

const codes = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;
export type Colour = keyof typeof codes;
export type Paint = (colour: Colour | undefined, text: string) => string;

export function painterFor(stream: { readonly isTTY?: boolean }, env: NodeJS.ProcessEnv): Paint {
  const coloured = stream.isTTY === true && !env.NO_COLOR && env.TERM !== 'dumb';
  return (colour, text) => (coloured && colour !== undefined ? `\x1b[${codes[colour]}m${text}\x1b[0m` : text);
}

export type Cell = string | { readonly text: string; readonly colour?: Colour };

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
  const all = [header, ...rows].map((row) => row.map((cell) => (typeof cell === 'string' ? { text: cell } : cell)));
  const widths = header.map((_, at) => all.reduce((widest, row) => Math.max(widest, row[at]?.text.length ?? 0), 0));
  const pad = ({ text, colour }: Exclude<Cell, string>, at: number): string =>
    paint(colour, text) + ' '.repeat((widths[at] ?? 0) - text.length);
  return all.map((row) => `${row.map(pad).join('   ').trimEnd()}\n`).join('');
}

const severityColours: Readonly<Record<Severity, Colour>> = { error: 'red', warning: 'yellow', note: 'cyan' };

export function severityLabel(severity: Severity, paint: Paint): string {
  return paint(severityColours[severity], `${severity}:`);
}

const maxLineLength = 2000;

/** Makes text safe for one line of a terminal. Unlike `printable` it hides nothing: what cannot be seen is escaped. */
export function visible(text: string): string {
  const escaped = text.slice(0, maxLineLength).replace(/(?! )[\p{C}\p{Z}]/gu, (character) => {
    if (character === '\n') return '\\n';
    return character === '\t' ? '\\t' : `\\u{${character.codePointAt(0)?.toString(16)}}`;
  });
  return text.length > maxLineLength ? `${escaped}…` : escaped;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Writes to standard error. The caller makes untrusted text safe. */
export function say({ stderr, env }: Io, severity: Severity, text: string): void {
  stderr.write(`${severityLabel(severity, painterFor(stderr, env))} ${text}\n`);
}

export function warn(io: Io, text: string): void {
  say(io, 'warning', visible(text));
}

export function problemLine(problem: Problem, paint: Paint): string {
  return `${severityLabel(problem.severity, paint)} ${printable(describeProblem(problem), maxLineLength)}\n`;
}

export function sayProblems(io: Io, problems: readonly Problem[]): void {
  for (const problem of problems) io.stderr.write(problemLine(problem, painterFor(io.stderr, io.env)));
}

/** Draws only on a terminal, and only for more than one cluster. */
export function progressBar(stream: NodeJS.WriteStream): {
  update: (done: number, total: number) => void;
  clear(): void;
} {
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
