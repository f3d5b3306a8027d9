import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import once from 'lodash/once.js';
import { parseAllDocuments } from 'yaml';
import { REPO_ROOT } from '../../hack/lib/tunebridge.js';

/** The environment that the chart gives the controller. The bare programs get it too, since it chooses the allocator. */
export const chartEnv = once((): Record<string, string> => {
  const objects = parseAllDocuments(readFileSync(`${REPO_ROOT}deploy/manifests/all-namespaces.yaml`, 'utf8'));
  const { spec } = objects.map((one) => one.toJS()).find((one) => one?.kind === 'Deployment');
  const env = Object.fromEntries(spec.template.spec.containers[0].env.map(Object.values));
  // The loader only warns of a library that it cannot preload.
  const { stderr } = spawnSync(process.execPath, ['--version'], { env, encoding: 'utf8' });
  if (stderr !== '') throw new Error(`${stderr.trim()}\nInstall jemalloc, which Debian calls libjemalloc2`);
  return env;
});
