import sumBy from 'lodash/sumBy.js';
import type { Clock } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import { packageFile } from '../../runtime/package.js';
import { ThreadPool } from '../../runtime/thread-pool.js';
import type { BlockPlan, BlockRequest } from './plan.js';

export interface PlannersOptions {
  readonly clock: Clock;
  /** For one pool, its wait for a thread included. */
  readonly timeoutMs: number;
  readonly module?: URL;
}

/** The text is copied to the other thread on the one that serves every request. */
const maxLength = 8 * 2 ** 20;

/** Plans blocks on other threads, each within a deadline and a memory limit. No thread starts until one is needed. */
export class Planners {
  readonly #threads: ThreadPool<BlockRequest, BlockPlan>;

  constructor({ module = packageFile('dist/mutator/boot-tuning/plan.js'), ...options }: PlannersOptions) {
    const name: keyof typeof import('./plan.js') = 'planBlock';
    this.#threads = new ThreadPool({ ...options, module, name });
  }

  /** Never rejects. */
  async plan(request: BlockRequest): Promise<BlockPlan> {
    const length = lengthOf(request);
    if (length > maxLength)
      return { state: 'unknown', why: `its sources are over ${maxLength / 2 ** 20} MiB in all; remove some` };
    return this.#threads.run(request, length).catch((error: unknown): BlockPlan => {
      const why = `its sources could not be resolved (${messageOf(error)}); if this lasts, simplify them`;
      return { state: 'unknown', why };
    });
  }

  close(): Promise<void> {
    return this.#threads.close();
  }
}

function lengthOf({ clusters }: BlockRequest): number {
  const envelopes = clusters.flatMap(({ sources, generated, ledger }) => [...sources, generated, { text: ledger }]);
  return sumBy(envelopes, (envelope) => envelope?.text?.length ?? 0);
}
