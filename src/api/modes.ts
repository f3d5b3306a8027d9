export const modes = ['auto', 'write', 'observe'] as const;
export type Mode = (typeof modes)[number];

/** Where two kinds register one name in one namespace, the earlier kind here wins. */
export const discoveryKinds = ['hypershift', 'cluster-api', 'secrets'] as const;
export type DiscoveryKind = (typeof discoveryKinds)[number];
