import type { Finding, Severity } from '../../api/problem.js';
import { indexBy } from '../model.js';
import { type ValidateOptions, validate } from '../validate.js';
import { objectKeyOf } from './join.js';
import type { FileInput } from './model.js';

/** A finding at its place in a file. */
export interface FileFinding {
  readonly file: string;
  readonly line: number;
  readonly severity: Severity;
  readonly rule: string;
  readonly message: string;
  /** What is on that line. */
  readonly text: string;
}

const maxTextLength = 200;

/** In the order of the files, and then of their lines. */
export function validateFiles(inputs: readonly FileInput[], options: ValidateOptions): FileFinding[] {
  const current = inputs.filter(({ replaced }) => replaced === undefined);
  const found = validate(current, options);
  const poolMatesOf = poolMates(inputs);
  const findingsOf = (input: FileInput): Finding[] | undefined => {
    if (input.replaced === undefined) return found.get(input.id);
    const together = [{ ...input, pools: input.replaced.pools }, ...poolMatesOf(input)];
    return validate(together, { ...options, only: [input.id] }).get(input.id);
  };
  return inFileOrder(inputs.flatMap((input) => (findingsOf(input) ?? []).map((one) => placed(input, one))));
}

export function placed(input: FileInput, { severity, reason, message, line }: Finding): FileFinding {
  const fileLine = input.fileLineOf(line, reason);
  const text = (input.textOn(fileLine) ?? '').trim();
  return {
    file: input.file,
    line: fileLine,
    severity,
    rule: reason,
    // This message names a second line, which counts as the first does.
    message:
      reason === 'DuplicateKey'
        ? message.replace(/(?<= (?:also on|from) line )\d+/, (other) => String(input.fileLineOf(Number(other))))
        : message,
    text: text.length > maxTextLength ? `${text.slice(0, maxTextLength).replace(/\p{Cs}$/u, '')}...` : text,
  };
}

export function inFileOrder(findings: readonly FileFinding[]): FileFinding[] {
  return [...indexBy(findings, ({ file }) => [file]).values()].flatMap((ofFile) => {
    const distinct = new Map(ofFile.map((one) => [`${one.line} ${one.message}`, one]));
    return [...distinct.values()].toSorted((a, b) => a.line - b.line);
  });
}

/** For a replaced ConfigMap, one version of each other input of its pools: that in its own folder, else the last. */
function poolMates(inputs: readonly FileInput[]): (input: FileInput) => FileInput[] {
  const keysOf = ({ namespace, pools, replaced }: FileInput): string[] =>
    (replaced?.pools ?? pools).map((pool) => `${namespace}/${pool}`);
  const folderOf = ({ file }: FileInput): string => file.replace(/[^/\\]*$/, '');
  const lasts = indexBy(inputs, (input) => (input.replaced ? [] : keysOf(input)));
  const byFolder = new Map(inputs.map((input) => [`${folderOf(input)} ${objectKeyOf(input)}`, input]));
  return (input) =>
    [...new Set(keysOf(input).flatMap((key) => lasts.get(key) ?? []))]
      .filter(({ id }) => id !== input.replaced?.by)
      .map((last) => byFolder.get(`${folderOf(input)} ${objectKeyOf(last)}`) ?? last)
      .map((mate) => ({ ...mate, pools: mate.replaced?.pools ?? mate.pools }));
}
