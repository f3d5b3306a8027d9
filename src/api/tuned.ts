export const tunedApiVersion = 'tuned.openshift.io/v1';
export const tunedKind = 'Tuned';

export type StringMap = Readonly<Record<string, string>>;

/**
 * A Tuned's spec with the right types. Every field is optional, because presence, ranges and
 * enumerations are for the hosted server to judge, one object at a time.
 */
export interface TunedSpec {
  readonly managementState?: string;
  readonly profile?: readonly TunedProfile[];
  readonly recommend?: readonly Recommendation[];
}

export interface TunedProfile {
  readonly name?: string;
  readonly data?: string;
}

export interface Recommendation {
  readonly profile?: string;
  readonly priority?: number;
  readonly match?: readonly Match[];
  readonly machineConfigLabels?: StringMap;
  readonly operand?: Operand;
}

export interface Match {
  readonly label?: string;
  readonly value?: string;
  readonly type?: string;
  readonly match?: readonly Match[];
}

export interface Operand {
  readonly debug?: boolean;
  readonly verbosity?: number;
  readonly tunedConfig?: { readonly reapply_sysctl?: boolean };
}
