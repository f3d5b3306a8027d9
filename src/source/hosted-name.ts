/** FNV-1a, 32 bits, as a signed integer. */
export function fnv1a(text: string): number {
  let hash = 0x811c9dc5;
  for (const byte of Buffer.from(text)) hash = Math.imul(hash ^ byte, 0x01000193);
  return hash;
}

/** As 8 hex digits. */
export function poolHash(pool: string): string {
  return (fnv1a(pool) >>> 0).toString(16).padStart(8, '0');
}

export function hostedName(name: string, pool: string): string {
  return `${name}-${poolHash(pool)}`;
}

/** A hosted name without its pool's hash. */
export function writtenName(name: string): string {
  return name.replace(/-[^-]*$/, '');
}

/** The pool hash that ends a hosted name. A name without one cannot have come from a source. */
export function hashIn(name: string): string | undefined {
  return /.-([0-9a-f]{8})$/.exec(name)?.[1];
}
