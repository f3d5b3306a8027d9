import type { Severity } from '../api/problem.js';
import type { FileFinding } from '../validate/files/report.js';
import type { Io } from './io.js';
import { type Colour, type Paint, painterFor } from './terminal.js';

const colours: Readonly<Record<Severity, Colour>> = { error: 'red', warning: 'yellow', note: 'cyan' };

/** As a compiler prints it, so that editors can jump to the place. */
export function findingText({ file, line, severity, rule, message, text }: FileFinding, paint: Paint): string {
  const place = paint('bold', `${visible(file)}:${line}:`);
  const head = `${place} ${paint(colours[severity], `${severity}:`)} ${visible(message)} ${paint('dim', `[${rule}]`)}\n`;
  return text === '' ? head : `${head}${paint('dim', `${String(line).padStart(6)} |`)} ${visible(text)}\n`;
}

/** For a command whose standard output is data. */
export function complain(findings: readonly FileFinding[], io: Io): void {
  const paint = painterFor(io.stderr, io.env);
  io.stderr.write(findings.map((one) => findingText(one, paint)).join(''));
}

export function remark(text: string, io: Io): void {
  io.stderr.write(`${painterFor(io.stderr, io.env)('yellow', 'warning:')} ${visible(text)}\n`);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Spells out what a terminal would obey or hide. */
function visible(text: string): string {
  return text.replace(/(?![ \t])[\p{C}\p{Z}]/gu, (character) => {
    return `<U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}>`;
  });
}
