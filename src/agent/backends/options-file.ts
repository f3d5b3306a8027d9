import difference from 'lodash/difference.js';
import partition from 'lodash/partition.js';
import { kernelName } from '../../tuned/plugins/modules.js';

/** A file of module options, parted into the host's text and our lines. */
export interface OptionsFile {
  /** Absent if the host had no such file. */
  readonly hosts?: string;
  /** Each is `options NAME …`, with its line break. Absent if the file has nothing of ours. */
  readonly ours?: readonly string[];
  /** Its heading claims the whole file, so the host's text is only in the state. */
  readonly isReplaced?: boolean;
  /** Our heading has gone, or a later line of the host's has the last word on one of our modules. */
  readonly isDisturbed?: boolean;
}

const wholeFileHeading = '# Written by the tunebridge agent, which undoes any edit.\n';
const addedBreak = ' It added the line break above.';
const heading = /^# The tunebridge agent keeps the options below for (.*), and undoes any edit to them\.(.*)\n/m;

/**
 * The heading names our modules, so a line that the host adds anywhere is known for its own. Where no heading does,
 * ours are found by the lines that were `lastWritten`.
 */
export function splitOptions(text: string | undefined, lastWritten: readonly string[] = []): OptionsFile {
  if (text === undefined) return {};
  const found = heading.exec(text) ?? new RegExp(`^${wholeFileHeading}`, 'm').exec(text);
  if (found === null) {
    const [ours, others] = partition(linesOf(text), (one) => lastWritten.includes(one));
    return ours.length === 0 ? { hosts: text } : { hosts: others.join('') || undefined, ours, isDisturbed: true };
  }
  const [line, listed, remark] = found;
  const below = linesOf(text.slice(found.index + line.length));
  const ids = new Set(listed?.split(', ') ?? lastWritten.map(moduleOf));
  const due = new Set(ids);
  const [ours, others] = partition(below, (one) => due.delete(moduleOf(one) ?? ''));
  const hasAddedBreak = remark === addedBreak && found.index > 0;
  const above = text.slice(0, found.index - (hasAddedBreak && (others.length === 0 || found.index === 1) ? 1 : 0));
  const hosts = above + others.join('');
  return {
    hosts: hosts === '' && !hasAddedBreak ? undefined : hosts,
    ours,
    isReplaced: listed === undefined,
    isDisturbed: others.some((one) => ids.has(moduleOf(one) ?? '')),
  };
}

/** Ours come last: modprobe passes on every line for a module, and of two values for a parameter the later holds. */
export function joinOptions({ hosts, ours = [] }: OptionsFile): string | undefined {
  if (ours.length === 0) return hosts;
  const needsBreak = hosts !== undefined && !/[^\\]\n$/.test(hosts);
  const names = ours.map(moduleOf).join(', ');
  const line = `# The tunebridge agent keeps the options below for ${names}, and undoes any edit to them.`;
  return `${hosts ?? ''}${needsBreak ? `\n${line}${addedBreak}` : line}\n${ours.join('')}`;
}

/** What our lines give a module. */
export function optionsOf({ ours = [] }: OptionsFile, id: string): string | undefined {
  return /^options \S+ (.*)/.exec(ours.find((line) => moduleOf(line) === id) ?? '')?.[1];
}

/** Whether the host's text says anything to modprobe that our lines do not override. */
export function hasEffect({ hosts = '', ours }: OptionsFile): boolean {
  return linesOf(hosts).some((line) => {
    const id = moduleOf(line);
    if (id === undefined) return !/^\s*(?:#|$)/.test(line);
    const parameters = parametersIn(line).slice(2);
    return difference(parameters, parametersIn(optionsOf({ ours }, id) ?? '')).length > 0;
  });
}

function parametersIn(options: string): string[] {
  return options
    .trim()
    .split(/\s+/)
    .map((one) => kernelName(one.replace(/=.*/, '')));
}

function linesOf(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

function moduleOf(line: string): string | undefined {
  const name = /^\s*options\s+(\S+)/.exec(line)?.[1];
  return name && kernelName(name);
}
