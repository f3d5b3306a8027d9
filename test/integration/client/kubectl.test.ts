import { createPrivateKey } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import {
  type Certificate,
  createAuthority,
  issueClientCertificate,
  issueIntermediate,
  issueServingCertificate,
} from '../../../hack/lib/certificates.js';
import type { KubeconfigOptions } from '../../../hack/lib/endpoint.js';
import { KubeClient } from '../../../src/kube/client.js';
import { inlineEndpoint } from '../../../src/kube/kubeconfig.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { fakeServer, forward } from '../../support/fake-server.js';
import { defer, management, needProgram, runProcess, tempFolder } from '../../support/index.js';
import { clientFor } from '../../support/kube-client.js';
import { startProxy } from '../../support/proxies.js';

const { authority } = management.details;
const stranger = await createAuthority();
const intermediate = await issueIntermediate(stranger);
const trusting = (...pems: string[]) => ({ 'certificate-authority-data': btoa(pems.join('')) });
const holding = ({ cert, key }: Certificate) => ({
  'client-certificate-data': btoa(cert),
  'client-key-data': btoa(key),
});
const signedBy = (issuer: Certificate, host = '127.0.0.1') => issueServingCertificate(issuer, [host]);
const person = (issuer = authority) => issueClientCertificate(issuer, 'ada', ['ops']);

async function gateway(certificate?: Certificate, prefix = ''): Promise<string> {
  return (await fakeServer('HTTP/2', (call) => forward(call, management, prefix), certificate)).url;
}

async function httpsProxy(tls: Parameters<typeof startProxy>[3], port = management.port) {
  return { 'proxy-url': (await startProxy('https', port, 'me:pass', tls)).urlWith('me:pass') };
}

async function serverNamed(host: string, name: string): Promise<KubeconfigOptions> {
  const { port } = new URL(await gateway(await signedBy(authority, name)));
  const proxy = await startProxy('http', Number(port), 'me:pass');
  return { server: `https://${host}:${port}`, cluster: { 'proxy-url': proxy.urlWith('me:pass') } };
}

async function whoWeAre(client: KubeClient): Promise<unknown> {
  const [apiVersion, kind] = ['authentication.k8s.io/v1', 'SelfSubjectReview'];
  const resource = { apiVersion, plural: 'selfsubjectreviews', decode: (review: any) => review.status.userInfo };
  return client.create({ resource }, { apiVersion, kind }).catch(() => 'refused');
}

async function whoKubectlIs(file: string, env = {}): Promise<unknown> {
  const args = ['auth', 'whoami', '-o=json', `--kubeconfig=${file}`];
  const { code, stdout } = await runProcess(await needProgram('kubectl'), args, { env });
  return code === 0 ? JSON.parse(stdout).status.userInfo : 'refused';
}

type Cases = Record<string, () => Promise<KubeconfigOptions>>;

const taken: Cases = {
  'only an intermediate as the CA': async () => ({
    server: await gateway(await signedBy(intermediate)),
    cluster: trusting(intermediate.cert),
  }),
  "only the server's own certificate as the CA": async () => {
    const own = await signedBy(intermediate);
    return { server: await gateway(own), cluster: trusting(own.cert) };
  },
  'a CA bundle with a comment, CRLF and a damaged certificate': async () => ({
    cluster: trusting(
      '# ours\n-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n',
      authority.cert.replaceAll('\n', '\r\n'),
    ),
  }),
  "an HTTPS proxy from the kubeconfig's CA that wants the client's certificate": async () => ({
    cluster: await httpsProxy({ ...(await signedBy(authority)), ca: authority.cert, requestCert: true }),
    user: holding(await person()),
  }),
  'an HTTPS proxy that has the tls-server-name': async () => ({
    cluster: { ...(await httpsProxy(await signedBy(authority, 'localhost'))), 'tls-server-name': 'localhost' },
  }),
  'any HTTPS proxy when checks are off': async () => ({
    cluster: { ...(await httpsProxy(await signedBy(intermediate))), ...trusting(), 'insecure-skip-tls-verify': true },
  }),
  'an IPv6 address': () => serverNamed('[::1]', '::1'),
  'a name that ends in a dot': async () => {
    const proxy = await startProxy('http', management.port, 'me:pass');
    return { server: `https://localhost.:${management.port}`, cluster: { 'proxy-url': proxy.urlWith('me:pass') } };
  },
  'a server with a path, spare slashes and a query': async () => ({
    server: `${await gateway(undefined, '/k8s/c-1')}//k8s/c-1//?a=b`,
  }),
  'a bare host and port': async () => {
    const { url } = await fakeServer('plain HTTP', (call) => {
      call.request.headers.authorization = `Bearer ${management.tokens.tunebridge}`;
      forward(call, management);
    });
    return { server: new URL(url).host, cluster: trusting(), user: {} };
  },
  'a client certificate with its chain, in one text with a SEC 1 key': async () => {
    const issuer = await issueIntermediate(authority);
    const { cert, key } = await person(issuer);
    const all = createPrivateKey(key).export({ type: 'sec1', format: 'pem' }).toString() + cert + issuer.cert;
    return { user: holding({ cert: all, key: all }) };
  },
  'a stray key beside a token': async () => ({ token: management.tokens.admin, user: { 'client-key-data': 'AAAA' } }),
  'every kind of impersonation': async () => ({
    token: management.tokens.admin,
    user: {
      as: 'zoë 李',
      'as-uid': '7',
      'as-groups': ['a', 'b, c'],
      'as-user-extra': { 'acme.io/Team': ['red', 'blue'] },
    },
  }),
};

const takenFromFiles: Cases = {
  'a token beside a token file that is missing': async () => ({
    token: management.tokens.admin,
    user: { tokenFile: 'missing' },
  }),
  'a token beside a plugin that is missing': async () => ({
    token: management.tokens.admin,
    user: { exec: { apiVersion: 'client.authentication.k8s.io/v1beta1', command: './missing' } },
  }),
};

const refused: Cases = {
  'an intermediate that did not sign the server': async () => ({ cluster: trusting(intermediate.cert) }),
  'CA data with no certificate': async () => ({ cluster: trusting('nothing') }),
  'an HTTPS proxy from another CA': async () => ({ cluster: await httpsProxy(await signedBy(intermediate)) }),
  'an HTTPS proxy with another name': async () => ({ cluster: await httpsProxy(await signedBy(authority, 'other')) }),
  'an IPv6 address that the certificate lacks': () => serverNamed('[::1]', '::2'),
};

test.for(Object.entries({ ...taken, ...takenFromFiles, ...refused }))('as kubectl: %s', async ([name, make]) => {
  const options = await make();
  const file = management.kubeconfigFile(options);
  const expected = await whoKubectlIs(file);
  expect(expected === 'refused').toBe(name in refused);
  expect(await whoWeAre(await clientFor(file))).toEqual(expected);
  if (name in takenFromFiles) return;

  const fromSecret = new KubeClient(inlineEndpoint(management.kubeconfig(options)), { clock: systemClock });
  defer(() => fromSecret.close());
  expect(await whoWeAre(fromSecret)).toEqual(expected);
});

function trustOnThisMachine(cert: string): string {
  const file = join(tempFolder(), 'bundle.pem');
  writeFileSync(file, cert);
  vi.stubEnv('SSL_CERT_FILE', file);
  defer(() => void vi.unstubAllEnvs());
  return file;
}

test("as kubectl: with no CA, the machine's authorities count", async () => {
  const env = { SSL_CERT_FILE: trustOnThisMachine(authority.cert) };
  const file = management.kubeconfigFile({ cluster: trusting() });
  const expected = await whoKubectlIs(file, env);
  expect(expected).not.toBe('refused');
  expect(await whoWeAre(await clientFor(file))).toEqual(expected);
});

test("the machine's authorities vouch for a proxy, and never for a server that has a CA", async () => {
  trustOnThisMachine(intermediate.cert);
  const certificate = await signedBy(intermediate);
  const ask = async (options: KubeconfigOptions) => whoWeAre(await clientFor(management.kubeconfigFile(options)));
  expect(await ask({ cluster: await httpsProxy(certificate) })).not.toBe('refused');
  expect(await ask({ server: await gateway(certificate) })).toBe('refused');
});
