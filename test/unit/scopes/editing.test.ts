import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { editText, planEdit } from '../../../src/scopes/edit.js';
import { removalNotices, reportOn } from '../../../src/scopes/report.js';
import { type EditRequest, requestOfFile, requestOfPairs, type ScopeEdit } from '../../../src/scopes/request.js';
import { readScope } from '../../../src/scopes/scope.js';

const errorsOf = ({ findings }: EditRequest) => findings.filter(({ severity }) => severity === 'error');
const setting = (set: ScopeEdit['set']): ScopeEdit => ({ set, remove: [] });
const clearing: ScopeEdit = { set: {}, remove: 'others' };
const stored = (name: string, data: Record<string, string>) => ({
  namespace: 'cp',
  name,
  labels: { 'app.kubernetes.io/managed-by': 'tunebridge' },
  data: { version: '1', scope: 'global', sysctls: '', ...data },
});
const refusal = (text: string) => ({
  state: 'refused',
  problems: expect.arrayContaining([expect.objectContaining({ message: expect.stringContaining(text) })]),
});

describe('the arguments of set', () => {
  it.each<[string[], ScopeEdit]>([
    [['vm.swappiness=1', 'vm/dirty_ratio = 20'], setting({ 'vm.swappiness': '1', 'vm.dirty_ratio': '20' })],
    [['net.ipv4.tcp_rmem', '4096 87380 6291456'], setting({ 'net.ipv4.tcp_rmem': '4096 87380 6291456' })],
    [['-net/ipv4/conf/eth0.100/rp_filter=2'], setting({ '-net.ipv4.conf.eth0/100.rp_filter': '2' })],
    [['net.ipv4.ip_local_reserved_ports=""'], setting({ 'net.ipv4.ip_local_reserved_ports': '' })],
    [['vm.swappiness='], { set: {}, remove: ['vm.swappiness'] }],
    [['vm.swappiness'], { set: {}, remove: ['vm.swappiness'] }],
    [['vm.swappiness', ''], { set: {}, remove: ['vm.swappiness'] }],
  ])('reads %j', (words, edit) => {
    const request = requestOfPairs(words, false);
    expect([request.edit, errorsOf(request)]).toEqual([edit, []]);
  });

  it.each([
    [['vm.swappiness', 'vm.dirty_ratio=20'], false, 'has no "="'],
    [['vm.swappiness', 'vm.dirty_ratio'], false, 'has no "="'],
    [['net.ipv4.tcp_rmem=4096', '87380', '6291456'], false, ''],
    [['vm.swappiness:10'], false, 'cannot work as a sysctl key'],
    [['=1'], false, 'has no key'],
    [['vm.swappiness=1', '-vm.swappiness=1'], false, 'given twice'],
    [['kernel.core_pattern=a\n[script]'], false, 'line break'],
    [['kernel.core_pattern=${f:exec:id}'], false, 'would expand'],
    [['vm.swappiness', '1'], true, 'has no "="'],
    [['vm.swappiness=1', 'vm.swappiness=1'], true, 'given twice'],
  ])('refuses %j (replace: %s)', (words, replaces, text) => {
    expect(errorsOf(requestOfPairs(words, replaces))[0]?.message).toContain(text);
  });
});

describe('a sysctl.conf', () => {
  const text = '# café\n; old\n\n  vm.swappiness = 10  # why\nnet/ipv4/ip_forward=1\n-net.ipv4.tcp_ecn\t=\t1';
  it.each([
    ['UTF-8', Buffer.from(text)],
    ['a BOM and CRLF', Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`)],
    ['UTF-16', Buffer.from(`\ufeff${text}`, 'utf16le')],
  ])('is read in %s', (_, bytes) => {
    const request = requestOfFile(bytes, false);
    expect(request.edit.set).toEqual({ 'vm.swappiness': '10', 'net.ipv4.ip_forward': '1', '-net.ipv4.tcp_ecn': '1' });
    expect(errorsOf(request)).toEqual([]);
  });

  it('is refused in Latin-1, with the line and the cause', () => {
    expect(requestOfFile(Buffer.from(text, 'latin1'), false).findings).toMatchObject([
      { severity: 'error', line: 1, message: expect.stringContaining('not valid UTF-8') },
    ]);
  });

  it('has each line that cannot be carried over named', () => {
    const lines = [
      'vm.swappiness=1',
      'net.ipv4.conf.{lo,eth0}.rp_filter=2',
      'net.ipv4.conf.lo.rp_filter',
      'kernel.core_pattern=|/x #y',
    ];
    expect(errorsOf(requestOfFile(Buffer.from(lines.join('\n')), false)).map(({ line }) => line)).toEqual([2, 3, 4]);
  });

  it('gives the later of two lines, with a warning', () => {
    expect(requestOfFile(Buffer.from('vm.swappiness=1\nvm.swappiness=2'), false)).toMatchObject({
      edit: { set: { 'vm.swappiness': '2' } },
      findings: [{ severity: 'warning', line: 1 }],
    });
  });

  it('cannot clear a scope by being empty', () => {
    expect(errorsOf(requestOfFile(Buffer.from('# none\n'), true))[0]?.message).toContain('sysctls clear');
  });
});

describe("a scope's text", () => {
  it.each<[string, string, ScopeEdit, string]>([
    ['keeps comments and other lines', '# c\na/b=1\nc.d=2', setting({ 'e.f': '3' }), '# c\na/b=1\nc.d=2\ne.f = 3\n'],
    ['keeps a line that is right', 'a/b=1', setting({ 'a.b': '1' }), 'a/b=1'],
    ['replaces an optional key in place', '-a.b=1\r\nc.d=2\r\n', setting({ 'a.b': '1' }), 'a.b = 1\r\nc.d=2\r\n'],
    ['changes the line that wins', 'a.b=1\na.b=2\n', setting({ 'a.b': '3' }), 'a.b=1\na.b = 3\n'],
    ['loses every line of a key', 'a.b=1\n#c\n-a/b=2\n', { set: {}, remove: ['a.b'] }, '#c\n'],
    ['loses the others', '#c\na.b=1\nc.d=2\njunk\n', { set: { 'c.d': '2' }, remove: 'others' }, '#c\nc.d=2\n'],
  ])('%s', (_, before, edit, after) => {
    expect(editText(before, edit)).toBe(after);
  });
});

describe('an edit', () => {
  const one = setting({ 'vm.swappiness': '1' });

  it('creates no scope in order to empty it', () => {
    expect(planEdit([], 'db', clearing)).toMatchObject({ state: 'planned', writes: [] });
  });

  it('leaves a bad line alone unless it mends it', () => {
    const broken = [stored('git', { sysctls: 'vm.dirty_ratio = lots\nvm.overcommit_memory 1\n' })];
    expect(planEdit(broken, undefined, one)).toMatchObject(refusal('sysctls unset'));
    expect(planEdit(broken, undefined, { set: {}, remove: ['vm.overcommit_memory'] })).toMatchObject({
      writes: [{ data: { sysctls: 'vm.dirty_ratio = lots\n' } }],
    });
    expect(planEdit(broken, undefined, clearing)).toMatchObject({ writes: [{ data: { sysctls: '' } }] });
  });

  it('drops an unknown data key only when it states the whole scope, and says so', () => {
    const broken = [stored('git', { sysctl: 'a.b=1' })];
    expect(planEdit(broken, undefined, one)).toMatchObject(refusal('did you mean "sysctls"'));
    expect(planEdit(broken, undefined, clearing)).toMatchObject({
      writes: [{ data: expect.not.objectContaining({ sysctl: 'a.b=1' }) }],
      warnings: [{ message: expect.stringContaining('written anew') }],
    });
  });

  it('changes a key where it stands, the hotfix first, and puts a new one into the declared ConfigMap', () => {
    const both = [
      stored('git', { sysctls: 'a.b = 1\nc.d = 1\n' }),
      stored('tunebridge-sysctls-global', { sysctls: 'a.b = 2\ne.f = 2\n' }),
    ];
    expect(planEdit(both, undefined, { set: { 'e.f': '3', 'g.h': '3' }, remove: ['a.b'] })).toMatchObject({
      writes: [
        { target: both[1], data: { sysctls: 'e.f = 3\n' } },
        { target: both[0], data: { sysctls: 'c.d = 1\ng.h = 3\n' } },
      ],
    });
  });

  it('never overwrites a newer format', () => {
    expect(planEdit([stored('git', { version: '2' })], undefined, clearing)).toMatchObject(refusal('version "2"'));
  });

  it('creates no scope that an unreadable ConfigMap may already hold', () => {
    expect(planEdit([stored('git', { scope: 'globl' })], undefined, one)).toMatchObject(refusal('may hold this scope'));
  });
});

describe('a report', () => {
  const scopes = parseAllDocuments(readFileSync(new URL('../../fixtures/scopes-v1.yaml', import.meta.url), 'utf8'))
    .map((document) => readScope(document.toJS().data))
    .flatMap((reading) => (reading.state === 'read' ? reading.scope : []));
  const global = { '-net.ipv4.tcp_ecn': '1', 'vm.swappiness': '10' };
  const own = { 'net.ipv4.ip_local_reserved_ports': '', 'vm.swappiness': '1' };

  it('resolves scopes that were stored in version 1', () => {
    expect(reportOn(scopes, ['web', 'db', undefined], false)).toEqual([
      ['--global', global],
      ['db', { ...global, ...own }],
      ['web', global],
    ]);
    expect(reportOn(scopes, ['web', 'db'], true)).toEqual([
      ['db', own],
      ['web', {}],
    ]);
  });

  it('says what takes over from a removed key', () => {
    expect(removalNotices(own, { pool: 'db', sysctls: {} }, scopes.slice(0, 1))).toEqual([
      expect.stringMatching(/reserved_ports: .* restores the node's original value$/),
      'removed vm.swappiness: the global scope\'s value, "10", takes over',
    ]);
    expect(removalNotices(global, { sysctls: { 'net.ipv4.tcp_ecn': '1' } }, scopes.slice(1))).toEqual([
      expect.stringMatching(/^removed vm.swappiness: .*stays set in the scope of db/),
    ]);
  });
});
