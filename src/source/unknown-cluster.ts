import { clusterLabel } from '../api/names.js';
import { typoFix } from '../text/nearest.js';

/** Of a source or a scope that is narrowed to a cluster that nobody knows. */
export function unknownClusterMessage(cluster: string, known: readonly string[]): string {
  const fix = typoFix(cluster, known, 'correct or remove the label, or register that cluster');
  return `it goes nowhere: the label ${clusterLabel} names "${cluster}", and no such cluster is known here; ${fix}`;
}
