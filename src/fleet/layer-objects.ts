import { z } from 'zod';
import {
  type FleetTuningSpec,
  type FleetTuningStatus,
  fleetTuningApiVersion,
  specSchema,
  statusSchema,
} from '../api/fleet-tuning.js';
import {
  clusterLabel,
  generatedLabel,
  generatorAnnotation,
  ledgerKey,
  managedByLabel,
  scopeLabel,
  sourceLabel,
  sourcePoolAnnotation,
  sourcePoolLabel,
  tuningKey,
} from '../api/names.js';
import { objectNameFor } from '../api/syntax.js';
import type { StringMap } from '../api/tuned.js';
import { type Collection, configMapSchema, metadataSchema, parseReply, type Versioned } from '../kube/resource.js';
import { type Ledger, parseLedger } from '../rollout/ledger.js';
import { readScope, type ScopeReading } from '../scopes/scope.js';
import type { LayeredKey } from '../tuned/layers/stack.js';
import { layeredKeysIn, layersManifest } from '../tuned/layers/tuned.js';

/** The parts of a ConfigMap that we write. */
export interface Draft {
  readonly name: string;
  readonly labels: StringMap;
  readonly annotations: StringMap;
  readonly data: StringMap;
}

export interface ScopeObject extends Versioned, Draft {
  readonly reading: ScopeReading;
}

interface Made extends Versioned, Draft {
  readonly cluster: string;
}
export type GeneratedSource = Made & {
  readonly kind: 'source';
  readonly pool: string;
  readonly keys: readonly LayeredKey[];
};
/** `ledger` is a string if it cannot be read, and then says why. */
export type LedgerObject = Made & { readonly kind: 'ledger'; readonly ledger: Ledger | string };
export type GeneratedObject = GeneratedSource | LedgerObject;

export interface FleetTuningObject extends Versioned {
  readonly generation: number;
  /** Each is absent if this release cannot read it. */
  readonly spec: FleetTuningSpec | undefined;
  readonly status: FleetTuningStatus | undefined;
}

function configMapsIn<T>(
  namespace: string | undefined,
  labelSelector: string,
  extend: (object: Versioned & Draft) => T,
): Collection<T> {
  const decode = (raw: unknown): T => {
    const { metadata, data } = parseReply(configMapSchema, raw);
    return extend({ ...metadata, data });
  };
  return { resource: { apiVersion: 'v1', plural: 'configmaps', decode }, namespace, labelSelector };
}

export function scopeObjectsIn(namespace: string | undefined): Collection<ScopeObject> {
  return configMapsIn(namespace, `${scopeLabel}=true`, (object) => ({ ...object, reading: readScope(object.data) }));
}

export function generatedIn(namespace: string | undefined): Collection<GeneratedObject> {
  return configMapsIn(namespace, `${generatedLabel} in (source,ledger)`, (object): GeneratedObject => {
    const { labels, annotations, data } = object;
    const cluster = annotations[clusterLabel] ?? labels[clusterLabel] ?? '';
    if (labels[generatedLabel] === 'ledger')
      return { ...object, cluster, kind: 'ledger', ledger: parseLedger(data[ledgerKey]) };
    const pool = labels[sourcePoolLabel] ?? annotations[sourcePoolAnnotation] ?? '';
    return { ...object, cluster, kind: 'source', pool, keys: layeredKeysIn(data[tuningKey] ?? '') };
  });
}

/** By a list, which needs no further permission. */
export function configMapNamed(namespace: string, name: string): Collection<Versioned & Pick<Draft, 'labels'>> {
  const decode = (raw: unknown): Versioned & Pick<Draft, 'labels'> => parseReply(configMapSchema, raw).metadata;
  const resource = { apiVersion: 'v1', plural: 'configmaps', metadataOnly: true, decode };
  return { resource, namespace, fieldSelector: `metadata.name=${name}` };
}

const fleetTuningSchema = z.object({
  metadata: metadataSchema.extend({ generation: z.number() }),
  spec: z.unknown().optional(),
  status: z.unknown().optional(),
});

export const fleetTunings: Collection<FleetTuningObject> = {
  resource: {
    apiVersion: fleetTuningApiVersion,
    plural: 'fleettunings',
    decode(raw) {
      const { metadata, spec = {}, status = {} } = parseReply(fleetTuningSchema, raw);
      const { name, uid, resourceVersion, generation } = metadata;
      return {
        namespace: '',
        name,
        uid,
        resourceVersion,
        generation,
        spec: specSchema.safeParse(spec).data,
        status: statusSchema.safeParse(status).data,
      };
    },
  },
};

/** Whom an object is made for. Without a `generator`, it is kept even once its cluster is unregistered. */
export interface Addressee {
  readonly cluster: string;
  readonly generator: string | undefined;
}

/** The pool's label lets HyperShift delete it with its pool. */
export function sourceDraft(to: Addressee, pool: string, keys: readonly LayeredKey[]): Draft {
  return {
    name: objectNameFor('tunebridge-layers-', `${to.cluster}/${pool}`),
    labels: { ...labelsOf('source'), [sourceLabel]: 'true', [sourcePoolLabel]: pool, [clusterLabel]: to.cluster },
    annotations: { ...annotationsOf(to), [sourcePoolAnnotation]: pool },
    data: { [tuningKey]: layersManifest(pool, keys) },
  };
}

export function ledgerNameFor(cluster: string): string {
  return objectNameFor('tunebridge-ledger-', cluster);
}

export function ledgerDraft(to: Addressee, ledger: Ledger): Draft {
  const data = { [ledgerKey]: `${JSON.stringify(ledger, undefined, 2)}\n` };
  return { name: ledgerNameFor(to.cluster), labels: labelsOf('ledger'), annotations: annotationsOf(to), data };
}

function labelsOf(kind: GeneratedObject['kind']): StringMap {
  return { [generatedLabel]: kind, [managedByLabel]: 'tunebridge' };
}

function annotationsOf({ cluster, generator = '' }: Addressee): StringMap {
  return { [clusterLabel]: cluster, [generatorAnnotation]: generator };
}
