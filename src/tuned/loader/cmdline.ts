import type { Budget } from './budget.js';
import { strip } from './text.js';

/** Folds the `cmdline…` values of `[bootloader]`, in order. TuneD does this before it expands or unquotes them. */
export function foldCmdline(values: readonly string[], budget: Budget): string {
  let cmdline = '';
  for (const value of values) {
    const rest = strip(value.slice(1));
    if (value.startsWith('-')) {
      budget.spend(cmdline.length * 4);
      const removed = new Set(rest.split(/\s+/));
      cmdline = cmdline.replace(/\s(\S*)/g, (spaced, token: string) =>
        token !== '' && removed.has(token) ? '' : spaced,
      );
    } else {
      const added = /^(?:\+|\\[-+\\])/.test(value) ? rest : value;
      if (added !== '') cmdline += ` ${added}`;
    }
  }
  return strip(cmdline);
}
