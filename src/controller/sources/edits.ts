import { setImmediate as nextTurn } from 'node:timers/promises';
import isEqual from 'lodash/isEqual.js';
import { describeEdit, type EditHistory, editHistorySchema } from '../../api/edit.js';
import { keepUnknownFields } from '../../api/stored.js';
import { describeChanges, statementsOfScope } from '../../explain/changes.js';
import { editBetween, type ReadVersion, type Version, withCause, withEdit } from '../../explain/history.js';
import { historiesConfigMap, historiesIn, historiesName, parseHistory } from '../../fleet/edit-histories.js';
import type { ScopeObject } from '../../fleet/layer-objects.js';
import { type ConfigMapObject, ConfigMapWriter, configMapReference } from '../../kube/configmaps.js';
import { type ApiError, asApiError } from '../../kube/errors.js';
import { list } from '../../kube/list.js';
import { isNewer, keyOf, type Versioned } from '../../kube/resource.js';
import { Store } from '../../kube/store.js';
import { Batch } from '../../runtime/batch.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import { type Rate, TokenBucket } from '../../runtime/token-bucket.js';
import { narrowingOf } from '../../scopes/scope.js';
import { type Statement } from '../../tuned/desired/statements.js';
import type { ControllerContext } from '../context.js';

/** A version of a source or a scope, of which nothing is worked out until its edit is told. */
export interface Seen {
  readonly object: Versioned & Version;
  /** Equal in two versions unless there was an edit between them. */
  readonly content: unknown;
  /** `undefined` if it cannot be read. */
  statements(): readonly Statement[] | undefined;
}

/** What becomes of an object's history. Without one afterwards, it is deleted. */
interface Amendment {
  readonly object: Versioned;
  readonly apply: (history: EditHistory | undefined) => EditHistory | undefined;
}

type Edit = [before: Seen | undefined, after: Seen | undefined];

interface Waiting {
  readonly edits: Edit[];
  /** By the object's name. */
  readonly latest: Map<string, Edit>;
}

const batchMs = 500;
/** For each namespace. The log goes on where Events stop. */
const eventRate: Rate = { perSecond: 0.5, burst: 25 };
/** In one namespace. Past that, an object's further edits count as one. */
const maxWaiting = 1000;
const maxHistoriesLength = 500_000;
const maxAttempts = 3;
/** An edit waits this long for us to lead again. After that it might undo what another leader has stored. */
const maxUnledMs = 5 * 60_000;

/**
 * Gives each edit of a source or a scope one log line and one Event, and keeps which edit gave each key its value.
 * That stays in the management cluster, since a change cause is not for a hosted cluster's owner to read.
 * It all waits until the edit has been carried, and a failure loses nothing else.
 */
export class EditLog {
  readonly #context: ControllerContext;
  readonly #parsed: () => Promise<void>;
  readonly #queue: KeyedQueue;
  readonly #batch: Batch<string>;
  /** All three are by namespace. */
  readonly #waiting = new Map<string, Waiting>();
  readonly #budgets = new Map<string, TokenBucket>();
  /** What has been told, and waits for the server or for the Lease. */
  readonly #unstored = new Map<string, readonly (Amendment & { readonly atMs: number })[]>();
  /** Of the objects that an edit has made unreadable. */
  readonly #lastReadable = new Map<string, ReadVersion>();
  /** As we last wrote them. */
  readonly #histories = new Store<ConfigMapObject>(() => {});
  readonly #writer: ConfigMapWriter<ConfigMapObject>;

  /** `parsed` resolves when no text is waiting to be parsed. */
  constructor(context: ControllerContext, parsed: () => Promise<void>) {
    this.#context = context;
    this.#parsed = parsed;
    this.#batch = new Batch(context.background, batchMs, (namespace) => this.#queue.add(namespace));
    this.#writer = new ConfigMapWriter(context.management, historiesIn, this.#histories);
    this.#queue = new KeyedQueue({
      concurrency: 2,
      clock: context.clock,
      reconcile: (namespace) => this.#tell(namespace),
      onError: (error, namespace) => {
        const failure = asApiError(error);
        if (isPutOff(failure)) return;
        const configMap = keyOf({ namespace, name: historiesName });
        context.logger.warn({ configMap }, `cannot store an edit, so explain may not name it: ${failure.message}`);
      },
    });
  }

  note(before: Seen | undefined, after: Seen | undefined): void {
    const { namespace = '', name = '' } = (after ?? before)?.object ?? {};
    const waiting: Waiting = this.#waiting.get(namespace) ?? { edits: [], latest: new Map() };
    const last = waiting.edits.length < maxWaiting ? undefined : waiting.latest.get(name);
    if (last === undefined) {
      const edit: Edit = [before, after];
      waiting.edits.push(edit);
      waiting.latest.set(name, edit);
    } else last[1] = after;
    this.#waiting.set(namespace, waiting);
    this.#batch.add(namespace);
  }

  /** Tells what is waiting without the usual delay. */
  flush(): Promise<void> {
    this.#batch.release();
    return this.#queue.idle();
  }

  close(): void {
    this.#batch.close();
    void this.#queue.close();
  }

  async #tell(namespace: string): Promise<Result> {
    await this.#context.background.giveWay();
    const edits = this.#waiting.get(namespace)?.edits ?? [];
    this.#waiting.delete(namespace);
    await this.#parsed();
    const amendments = (this.#unstored.get(namespace) ?? []).slice(-maxWaiting);
    this.#unstored.delete(namespace);
    for (const [before, after] of edits) {
      const atMs = this.#context.clock.elapsedMs();
      amendments.push(...this.#announce(before, after).map((one) => ({ ...one, atMs })));
      await nextTurn();
    }
    if (amendments.length === 0 || this.#context.dryRun) return {};
    if (this.#context.mayWrite?.() === false) {
      const fresh = amendments.filter(({ atMs }) => this.#context.clock.elapsedMs() - atMs < maxUnledMs);
      this.#unstored.set(namespace, fresh);
      return { retry: true };
    }
    await this.#store(namespace, amendments).catch((error: unknown) => {
      if (isPutOff(asApiError(error))) this.#unstored.set(namespace, amendments);
      throw error;
    });
    return {};
  }

  #announce(before: Seen | undefined, after: Seen | undefined): Amendment[] {
    const object = (after ?? before)?.object;
    if (object === undefined) return [];
    if (before !== undefined && before.object.uid === after?.object.uid && isEqual(before.content, after.content)) {
      const isSame = before.object.provenance?.statedCause === object.provenance?.statedCause;
      return isSame ? [] : [{ object, apply: (history) => history && withCause(history, before.object, object) }];
    }
    const old = readVersionOf(before) ?? this.#lastReadable.get(keyOf(object));
    this.#lastReadable.delete(keyOf(object));
    if (after === undefined) {
      this.#say(object, 'TuningDeleted', 'deleted', describeChanges(old?.statements, []));
      return [{ object, apply: () => undefined }];
    }
    const next = readVersionOf(after);
    if (next === undefined) {
      // Its fault is told as a problem, and no key changes until that is mended.
      if (old !== undefined) this.#lastReadable.set(keyOf(object), old);
      return [];
    }
    const what = `${before === undefined ? 'created' : 'edited'} ${describeEdit(editBetween(old, object))}`.trim();
    const changes = describeChanges(old?.statements, next.statements);
    if (changes !== '') this.#say(object, 'TuningEdited', what, changes);
    if (old === undefined) return [];
    // Every shard that serves the namespace sees the edit.
    const isKnown = (history: EditHistory | undefined): boolean =>
      history?.uid === object.uid && !isNewer(object.resourceVersion, history.edits.at(-1)?.revision ?? '');
    return [{ object, apply: (history) => (isKnown(history) ? history : withEdit(history, old, next)) }];
  }

  #say(object: Versioned, reason: string, what: string, changes: string): void {
    const { logger, events, clock } = this.#context;
    const message = `${keyOf(object)} was ${what}${changes === '' ? '' : `: ${changes}`}`;
    logger.info({ reason, source: keyOf(object) }, message);
    const budget = this.#budgets.get(object.namespace) ?? new TokenBucket(eventRate, clock);
    this.#budgets.set(object.namespace, budget);
    if (budget.spend(0) > 0) return;
    budget.spend(1);
    events?.record({ about: configMapReference(object), reason, message, identity: reason, isNews: true }, 'Normal');
  }

  async #store(namespace: string, amendments: readonly Amendment[]): Promise<void> {
    const cached = this.#histories.get(keyOf({ namespace, name: historiesName }));
    for (let attempt = 1; ; attempt++) {
      const present =
        attempt === 1 && cached ? cached : (await list(this.#context.management, historiesIn(namespace))).items[0];
      const data = amended(present?.data ?? {}, amendments);
      try {
        if (isEqual(data, present?.data ?? {})) return;
        if (present && Object.keys(data).length === 0) return await this.#writer.delete(present);
        return await this.#writer.put(namespace, historiesConfigMap(data), present);
      } catch (error) {
        if (attempt === maxAttempts || !['conflict', 'not-found'].includes(asApiError(error).kind)) throw error;
      }
    }
  }
}

export function seenScope(object: ScopeObject | undefined): Seen | undefined {
  if (object === undefined) return undefined;
  const [{ reading, data }, cluster] = [object, narrowingOf(object)];
  const statements = (): Statement[] | undefined =>
    reading.state === 'read' ? statementsOfScope(reading.scope, cluster) : undefined;
  return { object, content: [data, cluster], statements };
}

/** Nothing is wrong with the write: the server is busy, or we do not lead just now, which a busy server may have caused. */
function isPutOff({ kind }: ApiError): boolean {
  return kind === 'throttled' || kind === 'cancelled';
}

function readVersionOf(seen: Seen | undefined): ReadVersion | undefined {
  const statements = seen?.statements();
  if (seen === undefined || statements === undefined) return undefined;
  const { uid, resourceVersion, provenance } = seen.object;
  return { uid, resourceVersion, provenance, statements };
}

/** Where they do not all fit, those that have just changed come first. */
function amended(stored: ConfigMapObject['data'], amendments: readonly Amendment[]): ConfigMapObject['data'] {
  const texts = new Map(Object.entries(stored));
  for (const { object, apply } of amendments) {
    const [text, old] = [texts.get(object.name), parseHistory(texts.get(object.name))];
    const next = apply(old);
    texts.delete(object.name);
    if (next === undefined) continue;
    const kept = keepUnknownFields(editHistorySchema, old && JSON.parse(text ?? ''), next, ['revision']);
    texts.set(object.name, JSON.stringify(kept));
  }
  let length = 0;
  const fitting = [...texts].toReversed().filter(([name, text]) => {
    length += name.length + text.length;
    return length <= maxHistoriesLength;
  });
  return Object.fromEntries(fitting);
}
