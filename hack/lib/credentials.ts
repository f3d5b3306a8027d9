// One list for the whole process: output is checked against every server's credentials, not only those it was given.
const traces = new Set<string>();

// Anything shorter, such as a test's token "wrong", would match ordinary words.
const MIN_CHARS = 16;

/** Notes a token or a PEM private key, so that `redactCredentials` finds it. */
export function noteCredential(credential: string): void {
  const secret = credential.startsWith('-----BEGIN') ? (credential.split('\n')[1] ?? '') : credential;
  if (secret.length < MIN_CHARS) return;
  // A key is encoded once in a kubeconfig, and that again in a Secret.
  const encoded = base64Traces(secret);
  for (const trace of [secret, ...encoded, ...encoded.flatMap(base64Traces)]) traces.add(trace);
}

export function redactCredentials(text: string): string {
  let redacted = text;
  for (const trace of traces) redacted = redacted.replaceAll(trace, '[CREDENTIAL]');
  return redacted;
}

/** The base64 of any longer text that holds `text` contains one of these, whichever byte it starts at. */
function base64Traces(text: string): string[] {
  return [0, 1, 2].map((skipped) => {
    const bytes = Buffer.from(text).subarray(skipped);
    return bytes.subarray(0, bytes.length - (bytes.length % 3)).toString('base64');
  });
}
