import { nearest } from '../../text/nearest.js';
import type { Budget } from '../loader/budget.js';
import type { Section, Setting } from '../loader/model.js';
import { quoteName, strip, unquote } from '../loader/text.js';
import type { Plugin } from './plugin.js';

/** The agent reports the kernel arguments, and writes them nowhere. */
export const bootloader: Plugin = {
  type: 'bootloader',
  hasPairsInValues: true,
  claims: isCmdlineKey,
  otherKey(key) {
    if (isCmdlineKey(key)) return undefined;
    const message = `[bootloader] has no key ${quoteName(key)}; kernel arguments need a key that starts with "cmdline"`;
    return {
      fault: `${quoteName(key)} is skipped: of [bootloader], the agent takes only cmdline keys; remove it`,
      finding: nearest(key.split('_')[0] ?? '', ['cmdline']) ? { reason: 'UnknownSetting', message } : undefined,
    };
  },
  cmdlineIn(sections) {
    // Each section that has arguments writes the whole command line, so the last to be applied wins.
    const section = sections.findLast((one) => partsOf(one).some(([, { text }]) => text !== '')) ?? sections[0];
    return section && { section, parts: partsOf(section), fold: (budget) => fold(section, budget) };
  },
};

function isCmdlineKey(key: string): boolean {
  return key.startsWith('cmdline');
}

function partsOf({ settings }: Section): [string, Setting][] {
  return [...settings].filter(([key]) => isCmdlineKey(key));
}

/** A part adds its arguments, or with `-` removes them from those before it. */
function fold(section: Section, budget: Budget): string {
  let cmdline = '';
  for (const [, { text }] of partsOf(section)) {
    const rest = strip(text.slice(1));
    if (text.startsWith('-')) {
      budget.spend(cmdline.length * 4);
      const removed = new Set(rest.split(/\s+/));
      cmdline = cmdline.replace(/\s(\S*)/g, (spaced, token: string) =>
        token !== '' && removed.has(token) ? '' : spaced,
      );
    } else {
      const added = /^(?:\+|\\[-+\\])/.test(text) ? rest : text;
      if (added !== '') cmdline += ` ${added}`;
    }
  }
  return unquote(strip(cmdline));
}
