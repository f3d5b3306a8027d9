import { atLeast, int } from '../value-type.js';
import type { Group } from './group.js';

/** `base_reachable_time` and `retrans_time` are left out, since TuneD refuses to write them. */
export const neighbours: readonly Group[] = ['net.ipv4.neigh', 'net.ipv6.neigh'].flatMap((table): Group[] => [
  {
    prefix: `${table}.default`,
    pods: 'shared',
    keys: [
      [atLeast(0), 'gc_thresh1 gc_thresh2 gc_thresh3'],
      [int, 'gc_interval'],
    ],
  },
  {
    prefix: `${table}.*`,
    pods: 'node',
    keys: [
      [atLeast(0), 'app_solicit mcast_resolicit mcast_solicit proxy_qlen ucast_solicit unres_qlen unres_qlen_bytes'],
      [
        int,
        `anycast_delay base_reachable_time_ms delay_first_probe_time gc_stale_time interval_probe_time_ms locktime
        proxy_delay retrans_time_ms`,
      ],
    ],
  },
]);
