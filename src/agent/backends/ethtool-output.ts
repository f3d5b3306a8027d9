import { type EthtoolGroup, shortFeatureName } from '../../tuned/plugins/net.js';

/** One thing that a card lets be changed. */
export interface CardParameter {
  /** For a feature that the kernel holds back or forces, with the remark, as in `off [requested on]`. */
  readonly value: string;
  /** The highest count, or the letters of the ways to wake. */
  readonly limit?: string;
  /** The feature that stands for this one and others, as `tso` does. */
  readonly parent?: string;
}

export type CardParameters = ReadonlyMap<string, CardParameter>;

/** By the names that ethtool takes for a change, which are not always those that it prints. */
export function parseEthtool(group: EthtoolGroup, text: string): CardParameters {
  if (group === 'features') return featuresIn(text);
  const [above = '', below] = text.split('Current hardware settings:');
  const values = fieldsIn(below ?? above);
  if (group === 'wake_on_lan') {
    const [value, limit = 'd'] = [values.get('wake-on'), values.get('supports-wake-on')];
    return new Map(value === undefined || limit === 'd' ? [] : [['wol', { value, limit }]]);
  }
  const limits = fieldsIn(below === undefined ? '' : above);
  const offered = [...values].filter(([name]) => limits.get(name) !== '0');
  return new Map(offered.map(([name, value]) => [name, { value, limit: limits.get(name) }]));
}

/** What to write so that a parameter is as it was shown. */
export function requestIn(value: string): string {
  return /\[requested (on|off)]/.exec(value)?.[1] ?? value;
}

function fieldsIn(text: string): Map<string, string> {
  const lines = text
    .toLowerCase()
    .replace(/^(adaptive|cqe mode) rx:(.*)tx:/gm, '$1 rx:$2\n$1 tx:')
    .replaceAll('x-frame-', 'x-frames-')
    .replace('autonegotiate', 'autoneg');
  const fields = lines.matchAll(/^[ \t]*([\w -]+):[ \t]*(\w+)[ \t]*$/gm);
  return new Map(Array.from(fields, ([, name = '', value = '']) => [name.replaceAll(' ', '-'), value]));
}

function featuresIn(text: string): CardParameters {
  const features = new Map<string, CardParameter>();
  const line = /^([ \t]*)([\w-]+): ((?:on|off)(?: \[requested \w+])?)(.*)$/gm;
  let parent: string | undefined;
  for (const [, indent, printed = '', value = '', remark] of text.matchAll(line)) {
    const name = shortFeatureName(printed);
    if (!indent) parent = name;
    else if (parent !== undefined) features.delete(parent);
    if (!remark?.includes('[fixed]')) features.set(name, { value, parent: indent ? parent : undefined });
  }
  return features;
}
