import { scopeLabel } from '../../api/names.js';
import { isError, type Problem } from '../../api/problem.js';
import { type ScopeObject, scopeObjectsIn } from '../../fleet/layer-objects.js';
import { ApiError, unless } from '../../kube/errors.js';
import { list } from '../../kube/list.js';
import { keyOf } from '../../kube/resource.js';
import { UsageError } from '../../runtime/errors.js';
import { type Change, planEdit, type Refusal } from '../../scopes/edit.js';
import { scopesIn } from '../../scopes/namespace.js';
import { removalNotices } from '../../scopes/report.js';
import { type Edit, keyFrom, type Request, requestOfFile, requestOfPairs } from '../../scopes/request.js';
import { invalid, scopeConfigMap, scopeNameFor } from '../../scopes/scope.js';
import { nearest } from '../../text/nearest.js';
import { bareKey } from '../../tuned/layers/sysctls.js';
import { inputName, readInput } from '../common/input.js';
import { type ExitCode, exit, type Io } from '../common/io.js';
import { knownPools, unknownPool } from '../common/known-pools.js';
import { type Management, replacing, retrying, withManagement } from '../common/management.js';
import { painterFor, problemLine, say } from '../common/terminal.js';
import { visible } from '../common/visible.js';
import type { EditFlags, SetFlags } from './command.js';
import { awaitNodes } from './wait.js';

/** `stored` is the namespace's scopes as the change left them. */
type Stored = Change<ScopeObject> & { readonly stored: readonly ScopeObject[] };

export async function set(pairs: readonly string[], flags: SetFlags, io: Io): Promise<ExitCode> {
  const { fromFile, replace = false } = flags;
  if (fromFile !== undefined) {
    if (pairs.length > 0) throw new UsageError('give either --from-file or KEY=VALUE pairs, and not both');
    const { edit, findings } = requestOfFile(await readInput(fromFile, io.stdin), replace);
    return change({ edit, findings: findings.map((one) => ({ ...one, source: inputName(fromFile) })) }, flags, io);
  }
  if (pairs.length > 0) return change(requestOfPairs(pairs, replace), flags, io);
  const fix = replace ? '; to empty a scope, use "tunebridge sysctls clear"' : '';
  throw new UsageError(`give at least one KEY=VALUE, or --from-file${fix}`);
}

export function unset(typed: readonly string[], flags: EditFlags, io: Io): Promise<ExitCode> {
  const findings = typed
    .filter((word) => word.includes('='))
    .map((word) => invalid(`"${word}" has an "="; give unset the key alone`));
  return change({ edit: { set: {}, remove: typed.map((word) => bareKey(keyFrom(word))) }, findings }, flags, io);
}

export function clear(flags: EditFlags, io: Io): Promise<ExitCode> {
  return change({ edit: { set: {}, remove: 'others' }, findings: [] }, flags, io);
}

async function change({ edit, findings }: Request, flags: EditFlags, io: Io): Promise<ExitCode> {
  const { nodepool: pool } = flags;
  const paint = painterFor(io.stderr, io.env);
  const tell = (problems: readonly Problem[]): void => {
    for (const problem of problems) if (problem.severity !== 'note') io.stderr.write(problemLine(problem, paint));
  };
  const warn = (text: string): void => say(io, 'warning', visible(text));
  const refuse = (): ExitCode => {
    io.stderr.write('Nothing was written.\n');
    return exit.findings;
  };
  tell(findings);
  if (findings.some(isError)) return refuse();

  return withManagement(flags, io, async (management) => {
    const { namespace } = management;
    const known = pool === undefined ? [] : await retrying(() => knownPools(management));
    const outcome = await retrying(() => store(management, pool, edit));
    if (outcome.state === 'refused') {
      tell(outcome.problems);
      return refuse();
    }
    const { before, after, data, twins, stored, warnings } = outcome;
    const others = stored.flatMap(({ reading }) =>
      reading.state === 'read' && reading.scope.pool !== pool ? reading.scope : [],
    );
    const doubt = pool && unknownPool(pool, [...known, ...others.flatMap((scope) => scope.pool ?? [])], namespace);
    if (doubt) warn(doubt);
    tell(warnings.filter(({ message }) => !findings.some((told) => told.message === message)));
    for (const twin of twins) warn(`${keyOf(twin)} held the same scope, and is deleted`);
    for (const text of absentKeys(edit, outcome)) warn(text);
    for (const text of removalNotices(before, { pool, sysctls: after }, others)) io.stderr.write(`${visible(text)}\n`);
    const title = pool === undefined ? 'the global scope' : `the scope of the pool ${pool}`;
    io.stdout.write(
      `${title} in ${namespace} is ${data === undefined && twins.length === 0 ? 'unchanged' : 'updated'}\n`,
    );

    const faults = scopesIn(stored).problems.filter(isError);
    tell(faults.map((fault) => ({ ...fault, severity: 'warning' })));
    if (faults.length > 0) warn(`no change to a scope in ${namespace} reaches a node until that is mended`);
    if (!flags.wait) return exit.fine;
    const keys = [...Object.keys(edit.set), ...Object.keys(before).filter((key) => !(key in after))];
    return awaitNodes(management, { pool, sysctls: after, keys: keys.map(bareKey) }, flags, io);
  });
}

/** One attempt. Every write is a conflict if someone else has written since the list. */
async function store(
  { client, namespace }: Management,
  pool: string | undefined,
  edit: Edit,
): Promise<Stored | Refusal> {
  const scopes = scopeObjectsIn(namespace);
  const { items } = await list(client, scopes);
  const plan = planEdit(items, pool, edit);
  if (plan.state === 'refused') return plan;
  const { target, data, twins } = plan;

  let written = target;
  if (data !== undefined && target !== undefined) {
    const patch = { metadata: { resourceVersion: target.resourceVersion }, data: replacing(target.data, data) };
    written = await unless('not-found', client.patch(scopes, target, patch));
    if (written === undefined) throw new ApiError('conflict', `${keyOf(target)} was deleted`);
  } else if (data !== undefined) {
    const name = scopeNameFor(pool);
    const squatter = await unless('not-found', client.get(scopes, name));
    if (squatter !== undefined && (squatter.labels[scopeLabel] !== 'true' || items.some((one) => one.name === name))) {
      const message = `it has the name for this scope, but is not that scope; rename it, or check its label ${scopeLabel}=true and its data`;
      return { state: 'refused', problems: [{ ...invalid(message), source: keyOf(squatter) }] };
    }
    const { labels } = scopeConfigMap({ pool, sysctls: {} });
    written = await client.create(scopes, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, labels }, data });
  }
  for (const twin of twins) await unless('not-found', client.delete(scopes, twin));
  const untouched = items.filter((one) => one !== target && !twins.includes(one));
  return { ...plan, stored: written === undefined ? untouched : [...untouched, written] };
}

function absentKeys({ remove }: Edit, { before, target }: Stored): string[] {
  // What is removed from an unreadable scope may be a line that is no key.
  if (remove === 'others' || target?.reading.state === 'unreadable') return [];
  const present = Object.keys(before).map(bareKey);
  return remove
    .filter((key) => !present.includes(key))
    .map((key) => {
      const meant = nearest(key, present);
      return `"${key}" is not set in this scope${meant === undefined ? '' : `; did you mean "${meant}"?`}`;
    });
}
