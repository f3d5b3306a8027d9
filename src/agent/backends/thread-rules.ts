/**
 * Decides what each thread should have, and what it had before.
 *
 * Threads are too many and too short-lived for a record each, and a child is born with what we gave its parent. So a
 * thread's original is worked out: if a rule turns an ancestor's original into what the thread has now, it had that
 * original too. Only a thread for which this would give the wrong answer gets a record.
 */
import difference from 'lodash/difference.js';
import intersection from 'lodash/intersection.js';
import memoize from 'lodash/memoize.js';
import sortBy from 'lodash/sortBy.js';
import type { Thread, ThreadId } from '../../host/threads.js';
import { packCpuList } from '../../tuned/loader/cpu-list.js';
import { matcherFor } from '../../tuned/loader/regex.js';
import { isRealTime, threadRuleSchema } from '../../tuned/plugins/scheduler.js';
import { cpusOf } from '../../tuned/plugins/values.js';
import type { ValueRecord, ValueRecords } from '../engine/records.js';

export type Attribute = 'affinity' | 'policy';

export interface CompiledRule {
  /** Absent for an isolation, which any group's affinity beats. */
  readonly rank?: number;
  selects(thread: Thread): boolean;
  /** What it makes of a selected thread's original. `undefined` if it has no say in that. */
  effect(attribute: Attribute, original: string, thread: Thread): string | undefined;
}

export interface TrackedRule extends CompiledRule {
  readonly id: string;
  readonly key: string;
  /** The key of an `undecided` one has an error, so its threads stay as they are. */
  readonly state: 'wanted' | 'dropped' | 'undecided';
  /** Threads may have its values. */
  readonly wasApplied: boolean;
}

export interface Move {
  readonly thread: ThreadId;
  readonly attribute: Attribute;
  readonly found: string;
  readonly value: string;
}

export interface ThreadPlan {
  /** Each is made in the name of a rule. */
  readonly moves: (Move & { readonly rule: TrackedRule })[];
  /** The threads that need a record of their own, whether or not they must change. */
  readonly exceptions: (Move & { readonly key: string })[];
  /** Dropped rules with threads that a wanted one takes over. They explain those threads until that is done. */
  readonly outgoing: Set<TrackedRule>;
  /** The ids of the records that no longer count, because their threads have since chosen for themselves. */
  readonly outdated: string[];
  /** For the next plan, by which time the ancestors that explain them may have ended. */
  readonly bequests: Map<string, Bequest>;
}

/** What a thread has from a rule that does not select it. */
export interface Bequest {
  readonly ruleId: string;
  readonly original: string;
  readonly value: string;
}

/** The rule that has given a thread its value, and in place of what. */
interface Cause {
  readonly rule: TrackedRule;
  readonly original: string;
}

/** Enough for the names on a large node. */
const maxAnswers = 2000;

export function compileRule(id: string): CompiledRule {
  const rule = threadRuleSchema.parse(JSON.parse(id));
  const { group, cpus, policy, priority } = rule;
  const [isCommand, isNamed] = [anyOf(group && [group.command], true), anyOf(rule.names, true)];
  const [isSpared, isSparedCgroup] = [anyOf(rule.sparedNames, false), anyOf(rule.sparedCgroups, false)];
  const narrowed = memoize((original: string) => packCpuList(intersection(cpusOf(original), cpusOf(cpus ?? ''))));
  return {
    rank: group?.rank,
    selects({ name, isKernel, process }) {
      if (process.isInPod || (isKernel && rule.sparesKernel)) return false;
      return group ? isCommand(process.command()) : [process.name, name].every((one) => isNamed(one) && !isSpared(one));
    },
    effect(attribute, original, { isKernel, process }) {
      if (attribute === 'policy') {
        const [own] = original.split(' ');
        return policy !== undefined || (priority && isRealTime(own)) ? `${policy ?? own} ${priority}` : undefined;
      }
      if (isSparedCgroup(process.cgroups)) return undefined;
      // A program that has only isolated CPUs is what they were isolated for.
      return group ? cpus : narrowed(original) || (isKernel ? cpus : original);
    },
  };
}

/** It remembers its answers, since each pass asks about much the same texts. */
function anyOf(patterns: readonly string[] | undefined, otherwise: boolean): (text: string) => boolean {
  if (patterns === undefined) return () => otherwise;
  const matchers = patterns.map(matcherFor);
  const answers = new Map<string, boolean>();
  return (text) => {
    if (answers.size > maxAnswers) answers.clear();
    const answer = answers.get(text) ?? matchers.some((matches) => matches?.(text));
    answers.set(text, answer);
    return answer;
  };
}

export function recordIdOf({
  thread: { pid, tid, startTicks },
  attribute,
}: Pick<Move, 'thread' | 'attribute'>): string {
  return `${attribute} ${pid}/${tid}@${startTicks}`;
}

export function parseRecordId(id: string): Pick<Move, 'thread' | 'attribute'> | undefined {
  const [, attribute, pid, tid, startTicks] = /^(\w+) (\d+)\/(\d+)@(\d+)$/.exec(id) ?? [];
  if (attribute !== 'affinity' && attribute !== 'policy') return undefined;
  return { attribute, thread: { pid: Number(pid), tid: Number(tid), startTicks: Number(startTicks) } };
}

/** `threads` has parents first, and `rules` has the wanted ones first, in the profile's order. */
export function planThreads(
  threads: readonly Thread[],
  rules: readonly TrackedRule[],
  records: ValueRecords,
  onlineCpus: string,
  bequests: ReadonlyMap<string, Bequest>,
): ThreadPlan {
  const plan: ThreadPlan = { moves: [], exceptions: [], outgoing: new Set(), outdated: [], bequests: new Map() };
  const [wanted, past] = [rules.filter(({ state }) => state === 'wanted'), rules.filter((one) => one.wasApplied)];
  const strongestFirst = sortBy(wanted, ({ rank = -Infinity }) => rank).toReversed();

  for (const attribute of ['affinity', 'policy'] as const) {
    const lineage = new Lineage(attribute, attribute === 'affinity' ? onlineCpus : 'other 0');
    for (const thread of threads) {
      const found = thread[attribute];
      if (found === undefined) continue;
      const id = recordIdOf({ thread, attribute });
      const isOutdated = id in records && !accountsFor(records[id], { thread, attribute, found }, rules);
      if (isOutdated) plan.outdated.push(id);
      const record = isOutdated ? undefined : records[id];
      const cause = record
        ? undefined
        : (lineage.explain(thread, found, past) ?? recall(bequests.get(id), found, past));
      const original = record?.original ?? cause?.original ?? found;
      lineage.note(thread, original);
      if (cause && !cause.rule.selects(thread))
        plan.bequests.set(id, { ruleId: cause.rule.id, original, value: found });
      if (cause?.rule.state === 'undecided') continue;

      const rule = decidersOf(thread, strongestFirst).find((one) => one.effect(attribute, original, thread));
      const isHeir = cause?.rule.state === 'wanted' && !cause.rule.selects(thread);
      const value = rule?.effect(attribute, original, thread) ?? (isHeir ? found : original);
      const move = { thread, attribute, found, value };
      if (record) {
        // The engine restores one that is left out.
        if (rule || value === found) plan.exceptions.push({ ...move, key: rule?.key ?? record.key });
        continue;
      }
      const next = cause ? undefined : lineage.explain(thread, value, wanted);
      const owner = rule ?? cause?.rule ?? next?.rule;
      if (owner === undefined) continue;
      if (!cause && (next?.original ?? value) !== original) plan.exceptions.push({ ...move, key: owner.key });
      else if (value !== found) plan.moves.push({ ...move, rule: owner });
      if (rule && cause?.rule.state === 'dropped') plan.outgoing.add(cause.rule);
    }
  }
  return plan;
}

function recall(bequest: Bequest | undefined, found: string, rules: readonly TrackedRule[]): Cause | undefined {
  const rule = bequest?.value === found ? rules.find(({ id }) => id === bequest.ruleId) : undefined;
  return bequest && rule && { rule, original: bequest.original };
}

/** Whether a thread has its original, or what we may have made of that. */
function accountsFor(
  record: ValueRecord | undefined,
  { thread, attribute, found }: Omit<Move, 'thread' | 'value'> & { readonly thread: Thread },
  rules: readonly TrackedRule[],
): boolean {
  const { original = found, held } = record ?? {};
  if (found === original || found === held) return true;
  return rules.some((rule) => {
    const given = rule.effect(attribute, original, thread);
    // Of a group's CPUs the kernel keeps those that the thread's cgroup allows, and such a write never holds.
    const mayBeCut = attribute === 'affinity' && held === undefined && rule.rank !== undefined && rule.selects(thread);
    return given === found || (mayBeCut && difference(cpusOf(found), cpusOf(given ?? '')).length === 0);
  });
}

/** As in TuneD, only the last group that matches counts, and the isolation holds where that one says `*`. */
function decidersOf(thread: Thread, strongestFirst: readonly TrackedRule[]): TrackedRule[] {
  const selecting = strongestFirst.filter((rule) => rule.selects(thread));
  return selecting.filter(({ rank }, index) => index === 0 || rank === undefined);
}

/** The originals of one attribute, down the tree of processes. */
class Lineage {
  readonly #attribute: Attribute;
  /** What the first process is born with. */
  readonly #usual: string;
  readonly #originals = new Map<Thread, string>();

  constructor(attribute: Attribute, usual: string) {
    this.#attribute = attribute;
    this.#usual = usual;
  }

  note(thread: Thread, original: string): void {
    this.#originals.set(thread, original);
  }

  /** By the rule that would have given the value to the thread, or to one that it descends from. */
  explain(thread: Thread, value: string, rules: readonly TrackedRule[]): Cause | undefined {
    const ancestors: Thread[] = [];
    for (let { parent } = thread; parent !== undefined; { parent } = parent) ancestors.push(parent);
    const inherited = [...ancestors.flatMap((one) => this.#originals.get(one) ?? []), this.#usual];
    // The kernel makes each interrupt's thread real-time as it starts it.
    const isOfInterrupt = this.#attribute === 'policy' && thread.isKernel && thread.name.startsWith('irq/');
    for (const original of new Set(isOfInterrupt ? ['fifo 50'] : inherited)) {
      if (original === value) return undefined;
      const gives = (rule: TrackedRule, to: Thread): boolean =>
        rule.effect(this.#attribute, original, to) === value && rule.selects(to);
      const rule = rules.find((one) => gives(one, thread) || ancestors.some((ancestor) => gives(one, ancestor)));
      if (rule !== undefined) return { rule, original };
    }
    return undefined;
  }
}
