import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below Linux's ephemeral range, so that no outgoing connection takes the port of a server that is down for a moment.
const FIRST_PORT = 12_000;
const END_PORT = 32_000;

/** A loopback port that was free a moment ago. */
export async function freePort(): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(FIRST_PORT, END_PORT);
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
