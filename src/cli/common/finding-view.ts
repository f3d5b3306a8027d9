import type { FileFinding } from '../../validate/files/report.js';
import type { Io } from './io.js';
import { type Paint, painterFor, say, severityLabel } from './terminal.js';

/** As a compiler prints it, so that editors can jump to the place. */
export function findingText({ file, line, severity, rule, message, text }: FileFinding, paint: Paint): string {
  const place = paint('bold', `${visible(file)}:${line}:`);
  const head = `${place} ${severityLabel(severity, paint)} ${visible(message)} ${paint('dim', `[${rule}]`)}\n`;
  return text === '' ? head : `${head}${paint('dim', `${String(line).padStart(6)} |`)} ${visible(text)}\n`;
}

/** For a command whose standard output is data. */
export function complain(findings: readonly FileFinding[], io: Io): void {
  const paint = painterFor(io.stderr, io.env);
  io.stderr.write(findings.map((one) => findingText(one, paint)).join(''));
}

export function remark(text: string, io: Io): void {
  say(io, 'warning', visible(text));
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
