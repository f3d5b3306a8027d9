import PQueue from 'p-queue';
import type { Problem } from '../../api/problem.js';
import { type ApiError, asApiError, unless } from '../../kube/errors.js';
import { type Change, fieldsOfChange, keyOfSource, placeOfChange } from '../../plan/model.js';
import { objectFor } from '../../plan/objects.js';
import type { Result } from '../../runtime/keyed-queue.js';
import type { Logger } from '../../runtime/logger.js';
import type { ControllerContext } from '../context.js';
import type { HostedCluster } from '../hosted/cluster.js';
import { missingNamespaceProblem } from '../hosted/problems.js';
import type { WriteHistory } from './write-history.js';

/** What became of a change that the guards allowed. One that was not written says when to try again, if at all. */
export interface WriteAttempt extends Result {
  readonly change: Change;
  readonly isWritten?: boolean;
  readonly problem?: Problem;
  /** For how long the server has asked to be left alone. */
  readonly pauseMs?: number;
}

export interface Writer {
  /** `ageMs` says for how long a change has been planned, and is `undefined` the first time. */
  apply(changes: readonly Change[], ageMs: (change: Change) => number | undefined): Promise<WriteAttempt[]>;
}

export interface ApiWriterOptions {
  readonly context: Pick<ControllerContext, 'clock' | 'telemetry'>;
  readonly logger: Logger;
  readonly hosted: HostedCluster;
  readonly history: WriteHistory;
  readonly registration?: string;
  /** Once it aborts, writes under way finish and no other starts. */
  readonly stopping: AbortSignal;
}

const writesPerPool = 4;
/** A batch starts no write after this long, so that a slow server never looks like a stuck controller. */
const batchBudgetMs = 20_000;

/** Makes changes in one hosted cluster, once each, and files the replies so that the next plan sees them. */
export class ApiWriter implements Writer {
  readonly #options: ApiWriterOptions;

  constructor(options: ApiWriterOptions) {
    this.#options = options;
  }

  /** Writes side by side. One object's refusal stops no other; a server that is away or throttling stops all. */
  apply(changes: readonly Change[]): Promise<WriteAttempt[]> {
    const { context, logger, history, stopping } = this.#options;
    let untilMs = context.clock.elapsedMs() + batchBudgetMs;
    const attempt = async (change: Change): Promise<WriteAttempt> => {
      const backOff = history.holdOn(change);
      if (backOff !== undefined) return { change, ...backOff };
      if (context.clock.elapsedMs() >= untilMs || stopping.aborted) return { change, retry: true };
      try {
        await this.#write(change);
        history.attempted(change);
        logger.info(fieldsOfChange(change), `${change.verb}d Tuned ${change.name}`);
        context.telemetry?.wrote?.(change.verb, 'success');
        return { change, isWritten: true };
      } catch (thrown) {
        const error = asApiError(thrown);
        if (error.kind === 'unreachable' || error.kind === 'throttled' || error.kind === 'unauthorised') untilMs = 0;
        context.telemetry?.wrote?.(change.verb, 'error');
        return this.#failed(change, error);
      }
    };
    if (changes.length <= writesPerPool) return Promise.all(changes.map(attempt));
    return new PQueue({ concurrency: writesPerPool }).addAll(changes.map((change) => () => attempt(change)));
  }

  async #write(change: Change): Promise<void> {
    const { hosted, registration } = this.#options;
    const { client, collection, tuneds } = hosted;
    if (change.verb === 'delete') {
      await unless('not-found', client.delete(collection, change.present));
      tuneds.deleted(change.present);
    } else {
      const object = objectFor(change, hosted.targetNamespace, registration);
      const written = await (change.verb === 'create'
        ? client.create(collection, object)
        : client.replace(collection, {
            ...object,
            metadata: { uid: change.present.uid, resourceVersion: change.present.resourceVersion, ...object.metadata },
          }));
      if (written !== undefined) tuneds.written(written);
    }
    hosted.expectEcho();
  }

  #failed(change: Change, error: ApiError): WriteAttempt {
    const { history, hosted } = this.#options;
    const { verb, name } = change;
    if (error.kind === 'cancelled') return { change, retry: true };
    if (error.kind === 'conflict' || (error.kind === 'not-found' && error.missing === 'tuneds')) {
      // Someone wrote first. The watch is about to say what.
      history.attempted(change);
      return { change, retry: true };
    }
    if (error.missing === 'namespaces' && change.verb !== 'delete') {
      const problem = { ...missingNamespaceProblem(hosted.targetNamespace), source: keyOfSource(change.source) };
      return { change, problem, retry: true };
    }
    const failure = { ...placeOfChange(change), severity: 'error', detail: error.message } as const;
    if (error.kind === 'invalid' && verb !== 'delete') {
      const stays = verb === 'update' ? ', so its last good version stays' : '';
      const message = `the hosted server refuses ${name} as invalid${stays}; correct the manifest`;
      const problem = { ...failure, reason: 'TunedRefused', message };
      history.refused(change, problem);
      return { change, problem };
    }
    const fix =
      error.kind === 'forbidden' ? 'check the hosted Role, quotas and admission policies' : 'it is being retried';
    const reason = error.kind === 'throttled' ? 'Throttled' : 'WriteFailed';
    const problem = { ...failure, reason, message: `cannot ${verb} ${name}; ${fix}` };
    return { change, problem, retry: true, pauseMs: error.retryAfterMs };
  }
}

/** For a preview. It writes nothing, and logs a change when the guards first allow it. */
export function previewWriter(logger: Logger): Writer {
  return {
    apply: async (changes, ageMs) =>
      changes.map((change) => {
        if (ageMs(change) === undefined)
          logger.info({ ...fieldsOfChange(change), dryRun: true }, `would ${change.verb} Tuned ${change.name}`);
        return { change };
      }),
  };
}

/** For an observed cluster. It writes nothing, and reports what the other bridge has not done within `settleMs`. */
export function observingWriter(settleMs: number): Writer {
  return {
    apply: async (changes, ageMs) =>
      changes.map((change) => {
        const leftMs = settleMs - (ageMs(change) ?? 0);
        return leftMs > 0 ? { change, requeueAfterMs: leftMs } : { change, problem: difference(change) };
      }),
  };
}

function difference(change: Change): Problem {
  const what = {
    create: `${change.name} is missing from the hosted cluster`,
    update: `${change.name} in the hosted cluster differs from this manifest`,
    delete: 'no source declares it, yet it is in the hosted cluster',
  }[change.verb];
  const message = `${what}; this cluster is only observed, so see the Node Tuning Operator's log, or "tunebridge diff"`;
  const severity = change.verb === 'delete' ? 'warning' : 'error';
  return { ...placeOfChange(change), severity, reason: 'ResultDiffers', message };
}
