import { fileURLToPath } from 'node:url';
import type { ApiEndpoint } from '../../hack/lib/endpoint.js';
import { eventually } from '../../hack/lib/eventually.js';
import { IsolatedProcess } from '../../hack/lib/tunebridge.js';
import { chartEnv } from './chart-env.js';
import { Measured } from './measured.js';

/** Resolves when the program has served every cluster. */
export async function startBare(
  name: 'client' | 'bridge',
  management: ApiEndpoint,
  ...flags: string[]
): Promise<Measured> {
  const program = fileURLToPath(new URL(`bare-${name}.mjs`, import.meta.url));
  const env = { KUBECONFIG: management.kubeconfigFile(), ...chartEnv() };
  const child = new IsolatedProcess(process.execPath, [program, ...flags], { env });
  await eventually(() => child.stdout !== '' || !child.running, { timeoutMs: 1_800_000, intervalMs: 20 });
  if (!child.running) throw new Error(`the bare ${name} has exited:\n${child.lastLines()}`);
  return new Measured(child);
}
