import type { Problem } from '../../api/problem.js';
import type { ApiError } from '../../kube/errors.js';
import { printable } from '../../runtime/errors.js';
import type { InstallManifest } from './manifests.js';
import type { AgentWave } from './waves.js';

const optOut = 'annotate its registration with tunebridge.dev/install-agent=false';

export function leftToOther(kind: string, name: string): Problem {
  const message = `the controller installs no agent here, because somebody else keeps the ${kind} ${printable(name, 320)}; to change that, uninstall it`;
  return { severity: 'note', reason: 'AgentLeftAlone', message };
}

export function leftToOperator(): Problem {
  const message =
    "the controller installs no agent here, because the Node Tuning Operator's daemon tunes the nodes; to change that, remove the operator";
  return { severity: 'note', reason: 'AgentLeftAlone', message };
}

export function besideOperator(): Problem {
  const message = `the agent runs beside the Node Tuning Operator's daemon, and each undoes the other's work; ${optOut}, and remove the agent`;
  return { severity: 'error', reason: 'AgentInstallFailed', message };
}

/** It is only a warning, since the cluster may have an agent that somebody else keeps. */
export function daemonSetsUnseen({ kind, message: detail }: ApiError): Problem {
  const fix = kind === 'forbidden' ? `register it with an admin's credentials, or ${optOut}` : 'it is being retried';
  const message = `the controller cannot look after the agent, because it cannot watch DaemonSets; ${fix}`;
  return { severity: 'warning', reason: 'AgentInstallFailed', message, detail };
}

export function installFailure(manifest: InstallManifest | undefined, error: ApiError): Problem {
  const fixes: Partial<Record<ApiError['kind'], string>> = {
    forbidden: `register the cluster with an admin's credentials, or ${optOut}`,
    'not-found': 'check that the cluster runs Kubernetes 1.30 or newer, and serves that kind',
    invalid: "correct the agent's manifests, or the cluster's admission policies",
  };
  const what = manifest ? `the ${manifest.kind} ${manifest.metadata.name} cannot be written` : 'it cannot be read';
  const message = `the agent's installation is incomplete, because ${what}; ${fixes[error.kind] ?? 'it is being retried'}`;
  return { severity: 'error', reason: 'AgentInstallFailed', message, detail: error.message };
}

export const podSecurityLabel = 'pod-security.kubernetes.io/enforce';

export function strictNamespace(name: string): Problem {
  const message = `the namespace ${name} would refuse the agent's pods; in the hosted cluster, run "kubectl label --overwrite namespace ${name} ${podSecurityLabel}=privileged"`;
  return { severity: 'error', reason: 'AgentInstallFailed', message };
}

export function awaitsWave(image: string, clusterKey: string, { admitted, awaited, stoppedBy }: AgentWave): Problem {
  const reason = 'AgentUpgradeWaiting';
  if (stoppedBy === undefined) {
    const rest =
      awaited === undefined || admitted.has(clusterKey)
        ? '; wait for it'
        : `, and the present one has yet to pass in ${awaited}; if that lasts, see that cluster's status`;
    return { severity: 'note', reason, message: `the new agent (${image}) comes in a later wave${rest}` };
  }
  const message = `the new agent (${image}) is held back, because it fails in ${stoppedBy}; see that cluster's status`;
  return { severity: 'warning', reason, message };
}

export function failedUpgrade(harm: string, targetNamespace: string): Problem {
  const next = `look at the pods and Profiles in ${targetNamespace}, and then mend the nodes, set the last --agent-image again, or ${optOut}`;
  const message = `the new agent goes to no further cluster, because here ${harm}; ${next}`;
  return { severity: 'error', reason: 'AgentUpgradeFailed', message };
}
