import { readFile } from 'node:fs/promises';
import type { Agent, IncomingMessage } from 'node:http';
import https from 'node:https';
import * as z from 'zod';
import { formatDuration } from '../../api/duration.js';
import { TextReader } from '../../kube/body.js';
import { bearer, isLoopback } from '../../kube/endpoint.js';
import { kubeconfigText } from '../../kube/kubeconfig-text.js';
import { type Clock, withDeadline } from '../../runtime/clock.js';
import { messageOf, printable, UsageError } from '../../runtime/errors.js';
import { http } from '../../runtime/node-http.js';

export interface PrometheusAddress {
  readonly url: URL;
  /** Both are read again for each session, so they may be rotated. */
  readonly tokenFile?: string;
  readonly caFile?: string;
}

export interface Series {
  /** As PromQL writes it: `up{job="api"}`. */
  readonly name: string;
  readonly value?: string;
}

const queryDeadlineMs = 10_000;
const maxReplyBytes = 4 * 2 ** 20;
/** Prometheus 3.2 and later return no more than this. Earlier ones ignore it. */
const maxSeries = 100;

const seriesSchema = z.object({
  metric: z.record(z.string(), z.string()),
  value: z.tuple([z.number(), z.string()]).optional(),
});
const replySchema = z.union([
  z.object({ status: z.literal('error'), error: z.string() }),
  z.object({
    status: z.literal('success'),
    warnings: z.array(z.string()).nullish(),
    data: z.union([
      z.object({ resultType: z.enum(['vector', 'matrix']), result: z.array(seriesSchema) }),
      z.object({ resultType: z.enum(['scalar', 'string']) }),
    ]),
  }),
]);

/** A set of kept connections to Prometheus, with its credentials as they were when it was opened. */
export class PrometheusSession {
  readonly #url: URL;
  readonly #agent: Agent;
  readonly #authorization: string | undefined;
  readonly #clock: Clock;

  private constructor(base: URL, token: string | undefined, ca: string | undefined, clock: Clock) {
    this.#url = new URL(base);
    this.#url.pathname = `${base.pathname.replace(/\/+$/, '')}/api/v1/query`;
    this.#authorization = token === undefined ? undefined : bearer(token);
    this.#agent =
      base.protocol === 'https:' ? new https.Agent({ keepAlive: true, ca }) : new http.Agent({ keepAlive: true });
    this.#clock = clock;
  }

  static async open({ url, tokenFile, caFile }: PrometheusAddress, clock: Clock): Promise<PrometheusSession> {
    if (url.username !== '' || url.password !== '')
      throw new UsageError('--prometheus-url holds a user name or password; give a token with --prometheus-token-file');
    if (tokenFile !== undefined && url.protocol !== 'https:' && !isLoopback(url))
      throw new UsageError(
        'the token of --prometheus-token-file would travel in the clear; give --prometheus-url https',
      );
    const [tokenBytes, caBytes] = await Promise.all([
      readFlagFile('--prometheus-token-file', tokenFile),
      readFlagFile('--prometheus-ca-file', caFile),
    ]);
    const token = tokenBytes && kubeconfigText(tokenBytes, '--prometheus-token-file: ');
    const ca = caBytes?.toString();
    if (ca !== undefined && !ca.includes('-----BEGIN CERTIFICATE-----'))
      throw new UsageError('--prometheus-ca-file holds no certificate; give it one in PEM, saved as UTF-8');
    return new PrometheusSession(url, token, ca, clock);
  }

  /** The series that an instant query returns now. It rejects unless an empty answer would mean that there are none. */
  query(query: string, outer: AbortSignal): Promise<Series[]> {
    const late = (): Error => new Error(`no answer within ${formatDuration(queryDeadlineMs)}`);
    return withDeadline(this.#clock, queryDeadlineMs, late, outer, async (signal) => {
      const timeout = `${queryDeadlineMs / 1000}s`;
      const body = await this.#post(new URLSearchParams({ query, timeout, limit: `${maxSeries}` }), signal);
      const chunks: AsyncIterable<Buffer> = body;
      const reader = new TextReader(maxReplyBytes);
      for await (const chunk of chunks) reader.push(chunk);
      return seriesIn(body.statusCode ?? 0, reader.end());
    });
  }

  close(): void {
    this.#agent.destroy();
  }

  #post(form: URLSearchParams, signal: AbortSignal): Promise<IncomingMessage> {
    const headers = {
      'content-type': 'application/x-www-form-urlencoded',
      ...(this.#authorization !== undefined && { authorization: this.#authorization }),
    };
    const { request } = this.#url.protocol === 'https:' ? https : http;
    return new Promise((resolve, reject) => {
      request(this.#url, { method: 'POST', headers, agent: this.#agent, signal }, resolve)
        .on('error', reject)
        .end(form.toString());
    });
  }
}

async function readFlagFile(flag: string, path: string | undefined): Promise<Buffer | undefined> {
  if (path === undefined) return undefined;
  return readFile(path).catch((error: unknown) => {
    throw new UsageError(`${flag} cannot be read: ${messageOf(error)}; check its path and permissions`);
  });
}

/** A reply that is not Prometheus's is never quoted: a proxy's error page may repeat the token. */
function seriesIn(code: number, text: string): Series[] {
  if (code === 401 || code === 403) throw new Error(`it was refused with HTTP ${code}; check --prometheus-token-file`);
  const reply = replySchema.safeParse(jsonIn(text)).data;
  if (reply?.status === 'error') throw new Error(reply.error);
  if (reply === undefined || code !== 200)
    throw new Error(`the reply, HTTP ${code}, is not from Prometheus's query API; check --prometheus-url`);
  const { data, warnings } = reply;
  if (!('result' in data))
    throw new Error(`it gives a ${data.resultType}; write a query that returns series only when something is wrong`);
  // Thanos and remote read warn of stores that did not answer. The engine's own remarks are about the query.
  const gap = warnings?.find((warning) => !warning.startsWith('PromQL '));
  if (data.result.length === 0 && gap !== undefined)
    throw new Error(`the answer may be partial: ${gap}; check the stores behind --prometheus-url`);
  return data.result.map(({ metric: { __name__: name = '', ...labels }, value }) => {
    const pairs = Object.entries(labels).map(([key, one]) => `${key}=${JSON.stringify(one)}`);
    return { name: printable(`${name}{${pairs.toSorted().join(', ')}}`, 300), value: value && printable(value[1], 30) };
  });
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
