import { textAt } from '../source/objects.js';
import { readTuningExcept, type TuningReading } from '../source/tuning.js';
import { finding } from './model.js';

/** Reads the text of a ConfigMap that a HyperShift admin lists in a NodePool. It may hold a PerformanceProfile. */
export function readAdminTuning(text: string): TuningReading {
  return readTuningExcept(text, (document) => {
    const isProfile =
      textAt(document, 'kind') === 'PerformanceProfile' &&
      textAt(document, 'apiVersion')?.startsWith('performance.openshift.io/');
    if (!isProfile) return undefined;
    return finding('NotChecked', document.line, 'this PerformanceProfile is not checked; HyperShift judges it');
  });
}
