import type { Finding } from '../../api/problem.js';
import { quote } from '../../text/findings.js';
import { GlobbedSysctls } from '../../tuned/layers/globs.js';
import { checkSysctl } from '../../tuned/sysctl/check.js';
import { type ConfEntry, parseSysctlConf } from '../../tuned/sysctl/conf.js';
import { quoteKey } from '../../tuned/sysctl/findings.js';
import { hasWildcard } from '../../tuned/wildcard.js';
import { finding } from '../model.js';

/** What a leading `-` says is known. */
const aboutAbsence = ['RemovedSysctl', 'SysctlNeedsModule'];
const ofModprobe = /^(?:options|blacklist|install|remove|alias|softdep)\s/;

/** Checks a text as systemd-sysctl reads it, with globs and optional keys, and without TuneD's additions to a value. */
export function checkSysctlFile(text: string): Finding[] {
  const entries = parseSysctlConf(text);
  const lasts = new Map(
    entries.flatMap(({ value, ...entry }) => (value === undefined ? [] : [[entry.key, { ...entry, value }] as const])),
  );
  const globbed = new GlobbedSysctls(
    [...lasts.values()].toSorted((a, b) => a.line - b.line),
    entries.flatMap(({ key, value, isOptional }) => (isOptional && value === undefined ? key : [])),
  );
  const alone = entries.flatMap((entry) => {
    const { key, value, line } = entry;
    const last = lasts.get(key);
    if (value === undefined || last === undefined || last.line === line)
      return checkEntry(entry, globbed).map((found) => ({ ...found, line }));
    const message = `${quoteKey(key)} is set again on line ${last.line}, to ${quote(last.value)}, and only that counts; remove one`;
    return last.value === value ? [] : finding('DuplicateSetting', line, message);
  });
  return [...alone, ...globbed.checkTogether().map(({ key, ...found }) => ({ ...found, line: lasts.get(key)?.line }))];
}

function checkEntry({ key, value, isOptional }: ConfEntry, globbed: GlobbedSysctls): Finding[] {
  if (ofModprobe.test(key)) {
    const message = `${quoteKey(key)} is a line of modprobe.d, and no sysctl; write a module's options in [modules], and block one with the kernel argument module_blacklist=`;
    return [finding('InvalidSysctlKey', undefined, message)];
  }
  if (value === undefined) {
    const message = `${quoteKey(key)} has no "="; write key = value, or start the line with "#"`;
    // With a `-`, it keeps the key out of the globs.
    return isOptional && !/\s/.test(key) ? [] : [finding('InvalidSysctlKey', undefined, message)];
  }
  const bare = value.replace(/\s[#;].*/, '').trimEnd();
  const written = (rule: 'InvalidSysctlValue' | 'SurprisingSysctlValue', what: string): Finding =>
    finding(
      rule,
      undefined,
      `a sysctl.d file has no ${what}, so the kernel is given ${quote(value)} as it is; write only the value`,
    );
  const ofSyntax = [
    ...(bare === value ? [] : [written('SurprisingSysctlValue', 'comments after a value')]),
    ...(/^[<>]=?\s*\d/.test(bare) ? [written('InvalidSysctlValue', '">" or "<"')] : []),
    ...(/^".*"$/.test(bare)
      ? [written(/^"[-\d\s]+"$/.test(bare) ? 'InvalidSysctlValue' : 'SurprisingSysctlValue', 'quotes')]
      : []),
  ];
  const found = hasWildcard(key) ? globbed.checkGlob(key, bare) : checkSysctl(key, bare);
  return [...ofSyntax, ...found.filter(({ reason }) => !(isOptional && aboutAbsence.includes(reason)))];
}
