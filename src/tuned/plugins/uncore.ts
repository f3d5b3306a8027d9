import { type Device, devicesIn, type NodeScope, onEachDevice } from './on-node.js';
import { fileWrite, type Option, type ParsedValue, type Plugin } from './plugin.js';
import { splitBound, wholeNumber } from './values.js';

type End = 'min' | 'max';

const stepKhz = 100_000;

/**
 * | Option | Value |
 * |---|---|
 * | `min_freq_khz`, `max_freq_khz` | kHz, or a percentage of the firmware's range, such as `90%`. Neither widens that range |
 *
 * The devices are Intel's uncore domains, such as `uncore00`, or on older processors `package_00_die_00`.
 */
export const uncore: Plugin = {
  type: 'uncore',
  devices(node) {
    const all = devicesIn(node, '/sys/devices/system/cpu/intel_uncore_frequency');
    // Where there are single domains, a package's files only write to all of them.
    const domains = all.filter(({ name }) => name.startsWith('uncore'));
    return domains.length > 0 ? domains : all;
  },
  options: { min_freq_khz: limit('min'), max_freq_khz: { ...limit('max'), notBelow: 'min_freq_khz' } },
};

function limit(end: End): Option {
  return onEachDevice(frequency, (value, device, scope) => {
    const [min, max] = [khzOf('min', device, scope), khzOf('max', device, scope)];
    if (Number.isNaN(min + max)) return [];
    if (min > max)
      throw new Error(`the minimum of ${device.name}, ${min} kHz, is above its maximum, ${max} kHz; change either`);
    const khz = end === 'min' ? min : max;
    const write = fileWrite(`${device.path}/${end}_freq_khz`, `${splitBound(value)[0]}${khz}`);
    return [{ ...write, mayReadAs: (found) => Math.abs(Number(found) - khz) < stepKhz }];
  });
}

function frequency(value: string): ParsedValue {
  const unit = value.endsWith('%') ? '%' : '';
  const parsed = wholeNumber({ max: unit ? 100 : undefined, allowsBounds: true })(value.replace(/%$/, ''));
  if ('fix' in parsed) return { fix: 'write kHz, or a percentage such as "90%"' };
  const isInMhz = unit === '' && /^[<>]?\d{3,4}$/.test(parsed.value);
  return isInMhz ? { fix: `write kHz, as in "${parsed.value}000"` } : { value: parsed.value + unit };
}

/** What the section makes of one end, which never widens the range that the firmware gave. */
function khzOf(end: End, { path }: Device, { node, section, originalOf }: NodeScope): number {
  const value = section.get(`${end}_freq_khz`);
  if (value === undefined) return Number(originalOf(`${path}/${end}_freq_khz`));
  const initial = (one: End): number => Number(node.read(`${path}/initial_${one}_freq_khz`));
  const [lowest, highest, number] = [initial('min'), initial('max'), Number.parseInt(splitBound(value)[1], 10)];
  const khz = value.endsWith('%') ? lowest + Math.floor((number * (highest - lowest)) / 100) : number;
  return end === 'min' ? Math.max(khz, lowest) : Math.min(khz, highest);
}
