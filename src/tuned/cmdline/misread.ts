/** Arguments that the kernel does not read as they were meant. */
import { isError } from '../../api/problem.js';
import { settingNameOf } from '../sysctl/aliases.js';
import { checkSysctl, isKnownSysctl } from '../sysctl/check.js';
import { dottedKey } from '../sysctl/conf.js';
import { settingOfParameter } from '../sysctl/harm.js';
import { argumentNamed, isKnownArgument, suggestedNames } from './catalogue.js';
import { slipFor } from './slips.js';
import { type Argument, quoteArgument } from './words.js';

/** The words in runs that were meant as one argument, and that a space has cut up. Most runs have one word. */
export function runsOf(words: readonly Argument[]): [Argument, ...Argument[]][] {
  const runs: [Argument, ...Argument[]][] = [];
  for (const word of words) {
    const run = runs.at(-1);
    if (run !== undefined && continues(run, word)) run.push(word);
    else runs.push([word]);
  }
  return runs;
}

function continues(run: readonly [Argument, ...Argument[]], { text, part, name, value }: Argument): boolean {
  const [first, last = first] = [run[0], run.at(-1)];
  if (part !== first.part) return false;
  if (/^[=,]/.test(text) || last.text === '=') return true;
  if (value !== undefined || isKnownArgument(name)) return false;
  if (argumentNamed(first.name).check !== undefined && /[=,]$/.test(last.text) && last.isKnown) return true;
  // A single digit may be a run level, which is for init.
  return (
    /^\d[\d,-]*$/.test(text) &&
    first.value !== undefined &&
    (text.length > 1 || /cpus|nohz_full|nocbs|affinity/.test(first.name))
  );
}

export function describeRun(run: readonly Argument[]): string {
  const written = run.map(({ text }) => text).join(' ');
  const meant = written.replace(/(?<=\d) (?=\d)/g, ',').replaceAll(' ', '');
  return `a space ends an argument, so the kernel reads ${quoteArgument(written)} as ${run.length}; did you mean ${quoteArgument(meant)}?`;
}

/** The cause and the fix, for one argument by itself. */
export function misreadingOf(word: Argument): string | undefined {
  return punctuationFault(word) ?? nameFault(word) ?? (word.isKnown ? valueFault(word) : undefined);
}

function punctuationFault({ text, name, part }: Argument): string | undefined {
  const fault = (cause: string, meant: string): string => `${cause}; did you mean ${quoteArgument(meant)}?`;
  const plain = text
    .replace(/[\u2010-\u2015\u2212]/g, '-')
    .replace(/[\u2018-\u201f]/g, '"')
    .replace(/\p{Cf}/gu, '');
  if (plain !== text)
    return fault(`${quoteArgument(text)} has a typographic character, which the kernel does not know`, plain);
  if (text.split('"').length % 2 === 0)
    return `the quote in ${quoteArgument(text)} is never closed, so the kernel reads all that follows as one argument; close it`;
  if (/[\s"']/.test(name) || /^"[^"]*\s[\w.]+=/.test(text))
    return `the kernel gets ${quoteArgument(text)} with its quotes, and not as the arguments that were meant; remove the quotes`;
  if (/^(?:\+|--?)[a-z][\w.]/i.test(text) && !part.text.startsWith('\\')) {
    const fix = /^-\w/.test(text) ? 'to remove an argument, give that a cmdline key of its own' : 'remove the sign';
    return `a sign counts only at the start of a key's value, so the kernel gets ${quoteArgument(text)} as it is; ${fix}`;
  }
  const [head = ''] = name.split(/[,;]/, 1);
  if (!isKnownArgument(head)) return undefined;
  const apart =
    head === name
      ? text.replace(/[,;](?=([\w.]+)=)/g, (separator, next: string) => (isKnownArgument(next) ? ' ' : separator))
      : text.replace(/[,;]/, ' ').trim();
  return apart === text
    ? undefined
    : fault(`only a space separates arguments, so the kernel reads ${quoteArgument(text)} as one`, apart);
}

function nameFault({ text, name }: Argument): string | undefined {
  if (isKnownArgument(name)) return undefined;
  const [written = ''] = text.split('=', 1);
  if (/^(?:vm|net|fs|kernel)\./.test(name) && isKnownSysctl(written))
    return `${quoteArgument(written)} is a sysctl, and no kernel argument; move it to [sysctl], or write ${quoteArgument(`sysctl.${text}`)}`;
  const meant = isKnownArgument(name.split(':', 1).join(''))
    ? text.replace(':', '=')
    : slipFor(name, suggestedNames)?.concat(text.slice(written.length));
  return meant && `the kernel has no argument ${quoteArgument(written)}; did you mean ${quoteArgument(meant)}?`;
}

function valueFault({ text, name, value }: Argument): string | undefined {
  const [, key] = /^sysctl[./]([^=]+)=/.exec(text) ?? [];
  if (key !== undefined)
    return checkSysctl(dottedKey(key), value).find((one) => isError(one) || one.reason === 'UnknownSysctl')?.message;
  const namesake = settingNameOf(settingOfParameter(text));
  const refusal = isKnownSysctl(namesake) ? checkSysctl(namesake, value).find(isError) : undefined;
  if (refusal !== undefined) return `${quoteArgument(text)} sets a sysctl: ${refusal.message}`;
  const found = argumentNamed(name).check?.(value);
  if (found === undefined) return undefined;
  if (!value) return `${quoteArgument(text)} has no value, so it sets nothing; ${found.fix}, or remove the argument`;
  const fix = found.meant ? `did you mean ${quoteArgument(`${name}=${found.meant}`)}?` : found.fix;
  return `${quoteArgument(text)} is not read as meant: the kernel ${found.outcome}; ${fix}`;
}
