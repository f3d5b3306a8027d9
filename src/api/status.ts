export interface PoolStatus {
  readonly name: string;
  readonly state: 'Synced' | 'Syncing' | 'Degraded' | 'Unknown';
  readonly sources: readonly string[];
  /** How many Tuneds its readable sources declare. */
  readonly tuneds: number;
}
