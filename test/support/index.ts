// All that an integration test needs. Unit tests import the single files, since the shared servers are not there.
export type { ApiServer } from '../../hack/lib/api-server.js';
export type { AuditEntry } from '../../hack/lib/audit.js';
export { hasStatus } from '../../hack/lib/connection.js';
export { HOSTED_CONTROL_PLANE, installCrds, installOtherCrd } from '../../hack/lib/crds.js';
export { noteCredential } from '../../hack/lib/credentials.js';
export type { ApiEndpoint } from '../../hack/lib/endpoint.js';
export { eventually } from '../../hack/lib/eventually.js';
export type { KubeObject, Manifest } from '../../hack/lib/objects.js';
export { tempFolder } from '../../hack/lib/owned.js';
export { freePort } from '../../hack/lib/ports.js';
export { type IsolatedProcess, type LogEntry, REPO_ROOT } from '../../hack/lib/tunebridge.js';
export { sourceConfigMap, tunedText, valueIn } from '../../hack/lib/tuning.js';
export { newPair, Pair } from './pair.js';
export {
  needProgram,
  type Outcome,
  runProcess,
  startControllerManager,
  startProcess,
  startTunebridge,
  tunebridge,
} from './processes.js';
export { defer } from './scope.js';
export { hosted, management, ownServer, relayTo, uniqueName, uniqueNamespace, withNodes } from './servers.js';
