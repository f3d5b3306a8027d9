import chunk from 'lodash/chunk.js';
import difference from 'lodash/difference.js';
import differenceBy from 'lodash/differenceBy.js';
import groupBy from 'lodash/groupBy.js';
import omitBy from 'lodash/omitBy.js';
import { HostThreads, type Thread } from '../../host/threads.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { applied, threadsBackend } from '../../tuned/plugins/scheduler.js';
import type { Backend, EngineContext, PassReport, WriteTarget } from '../engine/backend.js';
import { recordsOf, type ValueRecords } from '../engine/records.js';
import {
  compileRule,
  type Move,
  parseRecordId,
  planThreads,
  recordIdOf,
  type ThreadPlan,
  type TrackedRule,
} from './thread-rules.js';

const notApplied = 'not applied';
const programsAtOnce = 8;
const timeoutMs = 10_000;

/**
 * The affinity and the scheduling policy of the node's threads. An id is a whole rule, which is `applied` or not, or one
 * attribute of a thread that needs a record of its own. `plan` reads /proc once, and starts no program.
 */
export class ThreadsBackend implements Backend {
  readonly name = threadsBackend;
  readonly isPerBoot = true;
  readonly expectsDrift = true;
  readonly #context: EngineContext;
  #rules: readonly TrackedRule[] = [];
  #moves: ThreadPlan['moves'] = [];
  #bequests: ThreadPlan['bequests'] = new Map();
  /** What `plan` found, by id, and for a rule what a write makes of that. */
  readonly #values = new Map<string, { readonly found?: string; readonly after?: string }>();

  constructor(context: EngineContext) {
    this.#context = context;
  }

  async plan(
    assignments: readonly Assignment[],
    _: PassReport,
    undecided: ReadonlySet<string>,
  ): Promise<WriteTarget[]> {
    this.#rules = this.#rulesFor(assignments, undecided);
    const { threads, moves, exceptions, outgoing, outdated, bequests } = this.#survey();
    if (outdated.length > 0) await this.#forget(outdated);
    const targets: WriteTarget[] = [];
    const name = (id: string, key: string, value: string, subject?: string): void =>
      void targets.push({ backend: this.name, id, key, value, subject, isOptional: true });
    this.#moves = moves;
    this.#bequests = bequests;
    this.#values.clear();

    for (const rule of this.#rules) {
      const { id, key, state, wasApplied } = rule;
      const isNamed = state === 'wanted' || outgoing.has(rule);
      const [before, after] = isNamed ? [notApplied, applied] : [applied, notApplied];
      const isDone = wasApplied && !moves.some((move) => move.rule === rule);
      const isAbsent = !wasApplied && !threads.some((thread) => rule.selects(thread));
      this.#values.set(id, { found: isAbsent ? undefined : isDone ? after : before, after });
      if (isNamed) name(id, key, applied);
    }
    const isTuned = this.#rules.some(({ state }) => state === 'wanted');
    for (const exception of isTuned ? exceptions : []) {
      const [id, { key, value, found, thread }] = [recordIdOf(exception), exception];
      if (undecided.has(this.#records[id]?.key ?? key)) continue;
      this.#values.set(id, { found });
      name(id, key, value, `thread ${thread.tid}`);
    }
    return targets;
  }

  read(id: string): Promise<string | undefined> {
    const [seen, own] = [this.#values.get(id), parseRecordId(id)];
    return Promise.resolve(seen ? seen.found : own && this.#host().find(own.thread)?.[own.attribute]);
  }

  async write(id: string, value: string): Promise<void> {
    const own = parseRecordId(id);
    if (own !== undefined) {
      const found = (await this.read(id)) ?? value;
      this.#values.delete(id);
      return this.#moveAll([{ ...own, found, value }]);
    }
    const isOfRule = ({ rule }: { rule: TrackedRule }): boolean => rule.id === id;
    const moves = this.#moves.filter(isOfRule);
    await this.#moveAll(moves);
    // No later pass will look for children that were born meanwhile.
    if (value !== applied) await this.#moveAll(differenceBy(this.#survey().moves.filter(isOfRule), moves, recordIdOf));
    this.#values.set(id, { found: this.#values.get(id)?.after });
  }

  isSame(written: string, found: string): boolean {
    return written === found;
  }

  get #records(): ValueRecords {
    return recordsOf(this.#context.store.state, this.name);
  }

  #forget(ids: readonly string[]): Promise<void> {
    const { store } = this.#context;
    const records = omitBy(this.#records, (_, id) => ids.includes(id));
    return store.keep({ backends: { ...store.state.backends, [this.name]: { isPerBoot: true, records } } }, 'withNext');
  }

  #host(): HostThreads {
    return new HostThreads(this.#context.root);
  }

  #rulesFor(assignments: readonly Assignment[], undecided: ReadonlySet<string>): TrackedRule[] {
    const records = this.#records;
    const ruleOf = (id: string, key: string, state: TrackedRule['state']): TrackedRule => {
      const compiled = this.#rules.find((rule) => rule.id === id) ?? compileRule(id);
      return { ...compiled, id, key, state, wasApplied: records[id]?.isWritten === true };
    };
    const former = Object.entries(records).filter(
      ([id, { isWritten }]) => isWritten && !parseRecordId(id) && !assignments.some((one) => one.id === id),
    );
    return [
      ...assignments.map(({ id, key }) => ruleOf(id, key, 'wanted')),
      ...former.map(([id, { key }]) => ruleOf(id, key, undecided.has(key) ? 'undecided' : 'dropped')),
    ];
  }

  /** No rule selects a pod's threads. They matter only as a rule comes or goes, for what they inherit from the runtime. */
  #survey(): ThreadPlan & { readonly threads: readonly Thread[] } {
    const [host, records] = [this.#host(), this.#records];
    const isChanging = this.#rules.some(({ state, wasApplied }) => state === 'dropped' || !wasApplied);
    const recorded = new Set(Object.keys(records).map((id) => parseRecordId(id)?.thread.pid));
    const threads = host.list((pid) => isChanging || recorded.has(pid));
    return { threads, ...planThreads(threads, this.#rules, records, host.onlineCpus, this.#bequests) };
  }

  /** One that fails does not keep the others from being tried. */
  async #moveAll(moves: readonly Move[]): Promise<void> {
    const host = this.#host();
    const alike = groupBy(moves, ({ thread, attribute, value }) => `${thread.pid} ${attribute} ${value}`);
    const errors: unknown[] = [];
    for (const some of chunk(Object.values(alike), programsAtOnce))
      await Promise.all(some.map(async (batch) => errors.push(...(await this.#moveAlike(batch, host)))));
    if (errors.length > 0) throw errors[0];
  }

  /** Moves threads of one process to one value, with a single program if they are all that it has. Gives the errors. */
  async #moveAlike(batch: readonly Move[], host: HostThreads): Promise<unknown[]> {
    // One that has ended, or has changed itself since it was read, is left.
    const isDue = ({ thread, attribute, found }: Move): boolean => host.find(thread)?.[attribute] === found;
    const [first, ...others] = batch.filter(isDue);
    if (first === undefined) return [];
    const tids = [first, ...others].map(({ thread }) => thread.tid);
    if (others.length > 0 && difference(host.tidsOf(first.thread.pid), tids).length === 0) {
      // It gives up at a thread that ends under it.
      const error = await this.#run(first, '--all-tasks').catch((cause: unknown) => cause);
      if (error === undefined) return [];
    }
    const errors: unknown[] = [];
    for (const move of batch)
      if (isDue(move)) await this.#run(move).catch((error: unknown) => isDue(move) && errors.push(error));
    return errors;
  }

  async #run({ thread, attribute, value }: Move, ...options: readonly string[]): Promise<undefined> {
    const [, policy, operand] = /^(?:(other|fifo|rr|batch|idle) )?(\d[\d,-]*)$/.exec(value) ?? [];
    if (operand === undefined) throw new Error(`it is no ${attribute}`);
    const [program, kind] = attribute === 'affinity' ? ['taskset', '--cpu-list'] : ['chrt', `--${policy}`];
    await this.#context.programs.runOwn(program, [...options, kind, '--pid', operand, `${thread.tid}`], { timeoutMs });
  }
}
