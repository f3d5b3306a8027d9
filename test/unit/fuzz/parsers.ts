import assert from 'node:assert/strict';
import { desiredStateOf } from '../../../src/agent/os-config/desired.js';
import { parseReference } from '../../../src/agent/os-config/image/reference.js';
import { parseChallenge } from '../../../src/agent/os-config/image/registry.js';
import { parseJournal } from '../../../src/agent/os-config/journal.js';
import { parseState } from '../../../src/agent/state/file.js';
import { parseDuration } from '../../../src/api/duration.js';
import { parseClearance } from '../../../src/api/gate.js';
import { decodeInline, encodeInline, inlineEncodings } from '../../../src/api/inline-content.js';
import { splitArguments } from '../../../src/api/kernel-arguments.js';
import { parseReport } from '../../../src/api/profile.js';
import { formatSelector, parseSelector } from '../../../src/api/selector.js';
import { parseStatus } from '../../../src/api/status.js';
import { readMachineConfig } from '../../../src/controller/machine-config/format.js';
import { KubeconfigError } from '../../../src/kube/endpoint.js';
import { inlineEndpoint } from '../../../src/kube/kubeconfig.js';
import { joinFile, splitFile } from '../../../src/mutator/boot-tuning/block.js';
import { readEnsurerConfig } from '../../../src/mutator/ensurer-config.js';
import { withCommandFlags } from '../../../src/mutator/flags.js';
import { readKubeletConfig, writeKubeletConfig } from '../../../src/mutator/kubelet-config.js';
import { readUnit, writeUnit } from '../../../src/mutator/unit-file.js';
import { parseLedger } from '../../../src/rollout/ledger.js';
import { UsageError } from '../../../src/runtime/errors.js';
import { readScope } from '../../../src/scopes/scope.js';
import { readTuning } from '../../../src/source/tuning.js';
import { limits } from '../../../src/text/limits.js';
import { Abort, Budget } from '../../../src/tuned/loader/budget.js';
import { packCpuList, unpackCpuList } from '../../../src/tuned/loader/cpu-list.js';
import { parseSysctlConf } from '../../../src/tuned/sysctl/conf.js';
import { wildcardPattern } from '../../../src/tuned/wildcard.js';
import { joinFiles } from '../../../src/validate/files/join.js';
import { readFile } from '../../../src/validate/files/read-file.js';
import { validateFiles } from '../../../src/validate/files/report.js';
import { parseReview, RequestError } from '../../../src/webhook/review.js';
import * as samples from './samples.js';

export interface Parser {
  readonly valid: string;
  /** Gives whether the text was accepted. It also asserts what must hold of any result. */
  read(text: string): boolean;
  /** Its own error: a class, or what the message matches. */
  readonly refusal?: (new (...args: never[]) => Error) | RegExp;
  /** Its limit, or else the most that can reach it. By default a ConfigMap's. */
  readonly maxLength?: number;
}

export const OBJECT_BYTES = 2 ** 20;

/** As `read`, but its own error counts as a refusal. */
export function accepts(parser: Parser, text: string): boolean {
  const { refusal } = parser;
  try {
    return parser.read(text);
  } catch (error) {
    if (!(error instanceof Error) || refusal === undefined) throw error;
    if (!(refusal instanceof RegExp ? refusal.test(error.message) : error instanceof refusal)) throw error;
    assertDiscreet(error.message, text);
    return false;
  }
}

/** A mutation may copy the secret into a name, which an error is right to quote. */
function assertDiscreet(message: string, text: string): void {
  const isCopied = text.indexOf(samples.SECRET) !== text.lastIndexOf(samples.SECRET);
  assert.ok(isCopied || !message.includes(samples.SECRET), `the error quotes a secret: ${message}`);
}

function validates(text: string): boolean {
  const inputs = joinFiles(
    [readFile({ name: 'a.yaml', bytes: Buffer.from(text), isIncidental: false, takesAnyFormat: true })],
    { isCheck: true },
  );
  return validateFiles(inputs, { targetNamespace: 'tuning' }).every(({ severity }) => severity !== 'error');
}

function stored(name: string, parse: (text: string) => unknown, refusal?: RegExp): Parser {
  return { valid: samples.fixture(name), read: (text) => typeof parse(text) === 'object', refusal };
}

function encoded(encoding: (typeof inlineEncodings)[number]): Parser {
  return {
    valid: encodeInline(Buffer.from(samples.unit), encoding).data,
    read: (data) => decodeInline({ encoding, data }).state === 'read',
  };
}

const { maxBytes } = limits;

export const parsers: Readonly<Record<string, Parser>> = {
  source: { valid: samples.source, read: (text) => readTuning(text).state === 'read', maxLength: maxBytes },
  'source file': { valid: samples.sourceFile, read: validates, maxLength: maxBytes },
  'scope file': { valid: samples.fixture('scopes-v1.yaml'), read: validates, maxLength: maxBytes },
  FleetTuning: { valid: samples.fixture('fleet-tuning-v1alpha1.json'), read: validates, maxLength: maxBytes },
  profile: { valid: samples.profile, read: (text) => validates(samples.tunedWith(text)), maxLength: maxBytes / 2 },
  'CPU list': {
    valid: '0-7,^2,0xff,00000000,,9',
    refusal: Abort,
    maxLength: maxBytes,
    read(text) {
      const cpus = unpackCpuList(text, new Budget());
      assert.deepEqual(unpackCpuList(packCpuList(cpus), new Budget()), cpus);
      return cpus.length > 0;
    },
  },
  'sysctl.conf': { valid: samples.sysctlConf, read: (text) => parseSysctlConf(text).length > 0 },
  scope: {
    valid: samples.sysctlConf,
    read: (sysctls) => readScope({ version: '1', scope: 'global', sysctls }).state === 'read',
  },
  selector: {
    valid: 'a,!b,example.com/c=1,d!=2,e in (1,2),f notin (3)',
    maxLength: 16 * 1024,
    read(text) {
      const selector = parseSelector(text);
      if (selector === undefined) return false;
      const formatted = formatSelector(selector);
      if (text.length < 1024) assert.equal(formatSelector(parseSelector(formatted) ?? []), formatted);
      return true;
    },
  },
  duration: {
    valid: '1h2.5m30s100ms',
    read(text) {
      const ms = parseDuration(text);
      assert.ok(ms === undefined || Number.isFinite(ms), `it is ${ms} ms`);
      return ms !== undefined;
    },
  },
  'kernel arguments': {
    valid: 'ro hugepages=50 dyndbg="file a.c +p"',
    read(text) {
      const words = splitArguments(text);
      assert.deepEqual(splitArguments(words.join(' ')), words);
      return words.length > 0;
    },
  },
  wildcard: {
    valid: '*a?[!0-9]*[a-c]',
    maxLength: 4096,
    read: (glob) => [`${'a'.repeat(60)}/`, 'a'.repeat(60)].some((name) => wildcardPattern(glob).test(name)),
  },
  kubeconfig: {
    valid: samples.kubeconfig,
    read: (text) => Boolean(inlineEndpoint(text)),
    refusal: KubeconfigError,
    maxLength: 128 * 1024,
  },
  MachineConfig: {
    valid: JSON.parse(samples.fixture('operator-machine-config.json')).data.config,
    read: (config) => readMachineConfig('a', { annotations: {}, data: { config } }).kernelArguments.length > 0,
    maxLength: 65_536,
  },
  OperatingSystemConfig: {
    valid: samples.osConfig,
    read(text) {
      const reading = desiredStateOf(text, { hostName: 'a', ownUnit: 'tunebridge.service' });
      if (reading.state !== 'read') assertDiscreet(reading.causes.join(), text);
      return reading.state === 'read';
    },
  },
  ...Object.fromEntries(inlineEncodings.filter(Boolean).map((name) => [`${name} content`, encoded(name)])),
  'image reference': {
    valid: `example.com:5000/a-b/c_d:1.0@sha256:${'0'.repeat(64)}`,
    maxLength: 600,
    read(text) {
      const reference = parseReference(text);
      return reference !== undefined && Boolean(new URL(`https://${reference.registry}/v2/${reference.repository}/`));
    },
  },
  'auth challenge': {
    valid: 'Bearer realm="https://example.com/token",service=example.com,scope="a,b"',
    read: (text) => parseChallenge(text) !== undefined,
    // Node's limit on headers.
    maxLength: 16 * 1024,
  },
  'unit file': {
    valid: samples.unit,
    refusal: /^the option .* cannot be written|^the unit is over the limit/s,
    read(text) {
      const options = readUnit(text);
      const changes = { set: ['--v=3'], remove: [] };
      const wanted = options.map((option) =>
        option.name === 'ExecStart' ? { ...option, value: withCommandFlags(option.value, changes).trim() } : option,
      );
      assert.deepEqual(readUnit(writeUnit(text, wanted)), wanted);
      return options.length > 0;
    },
  },
  'kubelet configuration': {
    valid: samples.kubeletConfig,
    read: (text) => writeKubeletConfig(text, { ...readKubeletConfig(text), maxPods: 5, extra: ['a'] }) !== text,
    refusal: /^(?:line \d+ cannot be read|it must hold one object|the change cannot be made in place)/,
    maxLength: maxBytes,
  },
  'ensurer config': {
    valid: samples.ensurerConfig,
    read: (text) => Boolean(readEnsurerConfig('a.yaml', text)),
    refusal: UsageError,
    maxLength: maxBytes,
  },
  'boot block': {
    valid: samples.bootBlock,
    read(text) {
      const { own, block } = splitFile(text);
      assert.deepEqual(splitFile(joinFile(own, ['a.b = 1'])), { own, block: ['a.b = 1'], hasLoneMarker: false });
      return block.length > 0;
    },
  },
  AdmissionReview: { valid: samples.review, read: (text) => Boolean(parseReview(text)), refusal: RequestError },
  status: stored('status-v1.json', parseStatus),
  ledger: stored('ledger-v1.json', parseLedger),
  clearance: stored('gate-v1.json', parseClearance),
  journal: stored('os-config-v1.json', parseJournal, /is damaged/),
  "agent's state": stored('agent-state-v1.json', parseState, /^(?:it is not|its field)|JSON/),
  "node's report": {
    valid: '{"version":1,"tuneds":{"a":"b"},"idle":["c"]}',
    read: (text) => Boolean(parseReport(text)),
  },
};
