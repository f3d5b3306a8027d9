import PQueue from 'p-queue';
import type { Admin } from './admin.js';

export interface Follower {
  /** Has this namespace report, though its Tuneds have not changed. */
  prompt(namespace: string): void;
  /** Throws if a report has failed. */
  stop(): Promise<void>;
}

/** Calls `report` for each namespace whose Tuneds change. Calls for one namespace never overlap, and changes merge. */
export async function followTuneds(
  admin: Admin,
  only: string | undefined,
  report: (namespace: string) => Promise<void>,
): Promise<Follower> {
  const queue = new PQueue({ concurrency: 16 });
  const [due, busy] = [new Set<string>(), new Set<string>()];
  const errors: unknown[] = [];
  const prompt = (namespace: string): void => {
    due.add(namespace);
    if (busy.has(namespace)) return;
    busy.add(namespace);
    void queue.add(async () => {
      while (due.delete(namespace)) await report(namespace).catch((error: unknown) => errors.push(error));
      busy.delete(namespace);
    });
  };
  const watch = await admin.watch('Tuned', only, {
    onEvent: ({ object }) => prompt(object.metadata.namespace ?? ''),
    record: false,
  });
  return {
    prompt,
    async stop() {
      watch.stop();
      await queue.onIdle();
      if (errors.length > 0) throw errors[0];
    },
  };
}
