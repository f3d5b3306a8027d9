import type { ClusterStatus, NodeState, PoolNodes, PoolStatus } from '../../api/status.js';
import { countsIn, describeNodes, totalOf } from '../../nodes/tally.js';
import { printable } from '../../runtime/errors.js';
import type { Cell, Colour, Paint } from '../common/terminal.js';

const looks: Readonly<Record<NodeState, { readonly words: string; readonly colour?: Colour }>> = {
  current: { words: 'current' },
  behind: { words: 'behind', colour: 'yellow' },
  degraded: { words: 'degraded', colour: 'red' },
  awaitingReboot: { words: 'awaiting reboot', colour: 'yellow' },
  silent: { words: 'silent', colour: 'yellow' },
};
const columns: readonly NodeState[] = ['current', 'behind', 'degraded', 'awaitingReboot', 'silent'];

export const nodeHeaders = columns.map((state) => looks[state].words.toUpperCase().replace(' ', '-'));

export function nodeCells(nodes: PoolNodes | undefined): Cell[] {
  return columns.map((state) => ({
    text: String(nodes?.[state] ?? '?'),
    colour: nodes?.[state] ? looks[state].colour : undefined,
  }));
}

/** A whole cluster's, such as `7/10 (2 behind, 1 silent)`. */
export function nodesCell({ state, pools, omitted }: Pick<ClusterStatus, 'state' | 'pools' | 'omitted'>): Cell {
  if (state === 'Unknown' || state === 'Paused' || pools.some(({ nodes }) => nodes === undefined)) return '?';
  const counts = countsIn(pools);
  const rest = columns.flatMap((one) =>
    one === 'current' || counts[one] === 0 ? [] : `${counts[one]} ${looks[one].words}`,
  );
  const share = `${counts.current}/${totalOf(counts)}${omitted?.pools ? '+' : ''}`;
  if (rest.length === 0) return share;
  return { text: `${share} (${rest.join(', ')})`, colour: counts.degraded > 0 ? 'red' : 'yellow' };
}

export function nodeReasons(pools: readonly PoolStatus[], paint: Paint): string {
  const blocks = pools.map(({ name, nodes }) => {
    const lines = (nodes?.reasons ?? []).map((one) => {
      const { words, colour } = looks[one.state];
      return `  ${paint(colour, `${words} (${printable(one.reason)}):`)} ${printable(describeNodes(one), 2000)}\n`;
    });
    return lines.length === 0 ? '' : `${paint('bold', `Nodes of ${printable(name)}`)}\n${lines.join('')}`;
  });
  return blocks.join('');
}
