import type { ClientHttp2Stream } from 'node:http2';
import { createInterface } from 'node:readline';
import { ApiError } from './connection.js';
import type { KubeObject } from './objects.js';

interface WatchEvent {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED';
  readonly object: KubeObject;
}

export interface Watch {
  /** Every change so far. Throws once the record may have a gap, as after a restart of the server. */
  events(): readonly WatchEvent[];
  stop(): void;
}

export interface WatchOptions {
  readonly onEvent?: (event: WatchEvent) => void;
  /** With false, only the last event is kept. */
  readonly record?: boolean;
}

/** Records changes after `resourceVersion`, and resumes whenever the server ends the stream. */
export async function startWatch(
  open: (resourceVersion: string) => Promise<ClientHttp2Stream>,
  resourceVersion: string,
  { onEvent, record = true }: WatchOptions = {},
): Promise<Watch> {
  const events: WatchEvent[] = [];
  let stream = await open(resourceVersion);
  let stopped = false;
  let failure: unknown;

  async function follow(): Promise<void> {
    for (;;) {
      const lines = createInterface({ input: stream });
      stream.once('close', () => lines.close());
      for await (const line of lines) {
        const event = JSON.parse(line);
        if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object.message);
        if (!record) events.length = 0;
        events.push(event);
        onEvent?.(event);
      }
      if (stopped) return;
      stream = await open(events.at(-1)?.object.metadata.resourceVersion ?? resourceVersion);
      if (stopped) return;
    }
  }

  void follow()
    .catch((error: unknown) => {
      if (!stopped) failure = error;
    })
    .finally(() => stream.destroy());

  return {
    events() {
      if (failure !== undefined) throw new Error('the watch broke, so it may have missed changes', { cause: failure });
      return [...events];
    },
    stop() {
      stopped = true;
      stream.destroy();
    },
  };
}
