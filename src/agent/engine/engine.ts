import { viewOf } from '../../host/view.js';
import { quote } from '../../text/findings.js';
import { type Assignment, ofLayer } from '../../tuned/desired/tuning.js';
import { kernelFileBackend } from '../../tuned/plugins/plugin.js';
import { builtInPlugins } from '../../tuned/plugins/registry.js';
import { PassReport } from './backend.js';
import { BackendPass } from './backend-pass.js';
import { nodeBefore, placeOnNode } from './expand.js';
import type { EngineOptions } from './pass-context.js';
import { recordsOf } from './records.js';
import { followDevices } from './tracking.js';

/** Writes new values where their keys held the old ones, and looks at nothing else. Resolves to whether they hold. */
export async function rewrite(assignments: readonly Assignment[], options: EngineOptions): Promise<boolean> {
  const report = new PassReport();
  for (const backend of options.backends) {
    const own = assignments.filter((one) => one.backend === backend.name);
    if (own.length > 0) await new BackendPass(backend, options, report).rewrite(own);
  }
  return report.diagnostics.length === 0;
}

/**
 * Holds the node to these assignments, and restores all else that was ever written. An original is on disk before its
 * first write, and stays there until it is restored. So a pass can be killed at any step, and run again.
 */
export async function enforce(stored: readonly Assignment[], options: EngineOptions): Promise<PassReport> {
  const { backends, store, root, plugins = builtInPlugins } = options;
  const report = new PassReport();
  const node = viewOf(root);
  for (const backend of backends) await followDevices(backend, store, node);
  const files = recordsOf(store.state, kernelFileBackend);
  const { assignments, undecided } = placeOnNode(stored, plugins, nodeBefore(node, files), report);
  const assignmentsOf = (name: string): Assignment[] => assignments.filter(({ backend }) => backend === name);
  for (const backend of backends) {
    await new BackendPass(backend, options, report)
      .run(assignmentsOf(backend.name), undecided)
      .catch((error: unknown) => {
        report.withhold(`[${backend.name}]`, 'it is left as it is', error);
      });
  }
  // What a newer release has asked for or written through a back end of its own is reported, and its records stay.
  for (const name of new Set([...Object.keys(store.state.backends), ...assignments.map(({ backend }) => backend)])) {
    if (backends.some((backend) => backend.name === name)) continue;
    const cause = `this release cannot write settings of the kind ${quote(name)}; run a newer agent`;
    for (const { key } of assignmentsOf(name)) report.fail(key, 'it is not written', cause);
    for (const { key, isWritten } of Object.values(recordsOf(store.state, name)))
      if (isWritten) report.warn(key, 'its original is kept, and cannot be restored', cause);
  }
  const layers = new Map(assignments.map(({ key, layer }) => [key, layer]));
  report.diagnostics = report.diagnostics.map((one) => ofLayer(one, layers.get(one.key ?? '')));
  return report;
}
