import { dynamicOnly } from './on-node.js';
import type { Plugin } from './plugin.js';
import { decimal, wholeNumber } from './values.js';

export const eeepcShe: Plugin = {
  type: 'eeepc_she',
  options: {
    load_threshold_normal: dynamicOnly(decimal),
    load_threshold_powersave: dynamicOnly(decimal),
    she_normal: dynamicOnly(wholeNumber()),
    she_powersave: dynamicOnly(wholeNumber()),
  },
};
