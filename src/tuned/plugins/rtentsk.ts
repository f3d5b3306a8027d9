import { onNode } from './on-node.js';
import type { Plugin } from './plugin.js';
import { hasSystemd } from './service.js';
import { boolean } from './values.js';

/** Its one id is a socket unit, which is `open` or `closed`. */
export const timestampingBackend = 'timestamping';

/** The kernel interrupts every CPU when the first socket asks for timestamps and when the last closes, so one stays open. */
export const rtentsk: Plugin = {
  type: 'rtentsk',
  defaults: { timestamping: 'true' },
  options: {
    timestamping: onNode(boolean, (value, { node }) =>
      value === '1' && hasSystemd(node)
        ? [{ backend: timestampingBackend, id: 'tunebridge-timestamping.socket', value: 'open' }]
        : [],
    ),
  },
};
