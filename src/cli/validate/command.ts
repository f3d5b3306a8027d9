import * as shared from '../common/flags.js';
import { type FlagValues, newFlag, type Subcommand } from '../common/subcommand.js';

const flags = [
  shared.poolFlag,
  shared.clusterLabelsFlag,
  shared.openshiftFlag,
  shared.profileDirFlag,
  shared.described(shared.namespaceFlag, 'the namespace of objects that name none'),
  shared.targetNamespaceFlag,
  newFlag('--target <consumer>', 'also list what the node agent would skip or refuse', { choices: ['agent'] }),
  newFlag('--strict', 'exit 1 for warnings too'),
  shared.ignoreFlag,
  { ...shared.outputFlag, choices: ['json', 'yaml', 'sarif'] as const },
  shared.filenameFlag,
];
export type ValidateFlags = FlagValues<typeof flags>;

export const validateCommand: Subcommand<ValidateFlags, string[]> = {
  name: 'validate',
  summary: 'check tuning in files before it ships',
  examples: [
    'workers.yaml',
    '99-db.conf db/tuned.conf spec.json',
    '--strict --openshift -o sarif manifests/',
    '--target agent --profile-dir /usr/lib/tuned manifests/',
    '--strict --cluster-labels env=prod,region=eu manifests/',
    '--nodepool workers --ignore UnknownSysctl -',
  ],
  operand: shared.pathsOperand,
  flags,
  load: async () => (await import('./validate.js')).validatePaths,
};
