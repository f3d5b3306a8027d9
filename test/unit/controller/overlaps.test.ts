import { expect, it } from 'vitest';
import { handOverLimitMs } from '../../../src/controller/status/overlaps.js';

it.for([
  ['tunebridge-shard-0', 'tunebridge', 600],
  ['tunebridge-shard-0', 'elsewhere', 20],
  ['tunebridge-0123456789-shard-0', 'tunebridge', 20],
  ['tunebridge', 'tunebridge', 20],
] as const)(
  'a new shard waits for %s of the namespace %s for %i s before it calls that an overlap',
  ([name, leaseNamespace, seconds]) => {
    const waiter = { name: 'tunebridge-shard-2', leaseNamespace: 'tunebridge' };
    expect(handOverLimitMs({ name, leaseNamespace }, waiter)).toBe(seconds * 1000);
  },
);
