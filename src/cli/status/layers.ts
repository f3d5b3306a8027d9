import type { PoolStatus } from '../../api/status.js';
import { printable } from '../../runtime/errors.js';
import { type Cell, type Paint, table } from '../common/terminal.js';

/** Each pool's keys, with the layer that sets each. */
export function layersView(pools: readonly PoolStatus[], paint: Paint): string {
  const rows = pools.flatMap(({ name, layers = [] }) =>
    layers.map(({ key, value, layer, optional, idleNodes }): Cell[] => [
      printable(name),
      printable(key, 253) + (optional ? ' (optional)' : ''),
      printable(value),
      printable(layer),
      idleNodes
        ? { text: `${idleNodes} ${idleNodes === 1 ? 'node' : 'nodes'}`, colour: optional ? undefined : 'yellow' }
        : idleNodes === 0
          ? '-'
          : '?',
    ]),
  );
  const omitted = pools.reduce((sum, { omittedLayers = 0 }) => sum + omittedLayers, 0);
  const more = omitted === 0 ? '' : `and ${omitted} more keys: see tunebridge explain\n`;
  return (rows.length === 0 ? '' : table(['POOL', 'KEY', 'VALUE', 'LAYER', 'NOT-IN-EFFECT'], rows, paint)) + more;
}
