import { expect, test } from 'vitest';
import { sourcesIn } from '../../../src/fleet/sources.js';
import { list } from '../../../src/kube/list.js';
import {
  eventually,
  management,
  sourceConfigMap,
  tunedText,
  uniqueName,
  uniqueNamespace,
} from '../../support/index.js';
import { clientFor } from '../../support/kube-client.js';

test.each([
  { first: 'argocd', second: 'alice', change: { text: tunedText({ value: 1 }) } },
  { first: 'argocd', second: 'bob', change: { text: tunedText({ value: 1 }) } },
  { first: 'argocd', second: 'alice', change: { pool: 'others' } },
])(
  '$second is named for an edit within the second in which $first wrote: $change',
  async ({ first, second, change }) => {
    const namespace = await uniqueNamespace(management);
    const name = await eventually(async () => {
      const source = { namespace, name: uniqueName('tuned'), text: tunedText() };
      await management.admin.apply(sourceConfigMap(source), { fieldManager: first });
      const { metadata } = await management.admin.apply(sourceConfigMap({ ...source, ...change }), {
        fieldManager: second,
      });
      const [one, other] = metadata.managedFields;
      return one.time === other.time && source.name;
    });

    const { items } = await list(await clientFor(management.kubeconfigFile()), sourcesIn(namespace));
    expect(items.find((item) => item.name === name)?.provenance?.edit.manager).toBe(second);
  },
);
