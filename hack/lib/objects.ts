/** Beyond its metadata, an object is loosely typed: tests send wrong shapes on purpose. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name?: string; namespace?: string; [field: string]: any };
  [field: string]: any;
}

/** An object as a server returns it. */
export interface KubeObject extends Manifest {
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    resourceVersion: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    [field: string]: any;
  };
}
