import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below Linux's ephemeral range, so that no outgoing connection takes the port of a server that is down for a moment.
const FIRST_PORT = 12_000;
const PORTS_PER_WORKER = 2000;
const WORKERS = 10;

// Nothing holds a port until it is used. So each of vitest's workers has its own, and gives them out in turn.
const firstOwn = FIRST_PORT + (Number(process.env.VITEST_POOL_ID ?? 0) % WORKERS) * PORTS_PER_WORKER;
let drawn = randomInt(PORTS_PER_WORKER);

/** A loopback port that was free a moment ago. */
export async function freePort(): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    const port = firstOwn + (drawn++ % PORTS_PER_WORKER);
    const probe = createServer().listen(port, LOOPBACK);
    try {
      await once(probe, 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      if (!isPortTaken(error) || attempt === 100) throw error;
    }
  }
}

/** Calls `start` with a free port, and again with another when some other process got there first. */
export async function onFreePort<T>(start: (port: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start(await freePort());
    } catch (error) {
      if (!isPortTaken(error) || attempt === 5) throw error;
    }
  }
}

// Node and Go use the same words.
function isPortTaken(error: unknown): boolean {
  return error instanceof Error && error.message.includes('address already in use');
}
