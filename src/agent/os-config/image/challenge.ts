/** Where a registry's `WWW-Authenticate` header sends us for a token. `undefined` if it wants anything else. */
export function parseChallenge(challenge: string): URL | undefined {
  const pairs = [...challenge.matchAll(/\b(\w+)=(?:"([^"]*)"|([^\s,]*))/g)];
  const fields = new Map(pairs.map(([, key = '', quoted, bare]) => [key.toLowerCase(), quoted ?? bare ?? '']));
  const realm = fields.get('realm') ?? '';
  if (!/^bearer\s/i.test(challenge) || !URL.canParse(realm)) return undefined;
  const url = new URL(realm);
  const service = fields.get('service');
  if (service !== undefined) url.searchParams.set('service', service);
  return url;
}
