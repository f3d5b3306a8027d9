import * as fc from 'fast-check';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { KernelFileBackend } from '../../../src/agent/backends/kernel-file.js';
import { enforce } from '../../../src/agent/engine/engine.js';
import { type EngineState, recordsOf } from '../../../src/agent/engine/records.js';
import { HostPrograms } from '../../../src/host/programs.js';
import { HostRoot } from '../../../src/host/root.js';
import { FakeClock } from '../../support/fake-clock.js';

const [bytes, ratio] = ['/proc/sys/vm/dirty_bytes', '/proc/sys/vm/dirty_ratio'];
const [all, one] = ['/proc/sys/net/all', '/proc/sys/net/one'];
const atBoot = { '/proc/sys/vm/a': '1', '/proc/sys/vm/b': '2', [bytes]: '0', [ratio]: '20' };

/** Never opened, since each machine stands in for all of the back end's reads and writes. */
const root = new HostRoot('/nonexistent');

/** A kernel and a disk, which outlive each agent. After `steps` changes to either, the agent is dead and changes nothing. */
class Machine {
  readonly values: Record<string, string>;
  state: EngineState = { backends: {}, bootValues: {}, staleModules: [] };

  constructor(values: Record<string, string>) {
    this.values = { ...values };
  }

  get records() {
    return recordsOf(this.state, 'kernel-file');
  }

  async run(wanted: Record<string, string>, steps = Infinity) {
    let left = steps;
    const step = () => {
      if (left-- <= 0) throw new Error('killed');
    };
    const read = () => this.state;
    const save = async (change: Partial<EngineState>) => {
      step();
      this.state = { ...this.state, ...change };
    };
    const store = {
      get state() {
        return read();
      },
      save,
      keep: save,
      knows: () => false,
    };
    const logger = pino({ level: 'silent' });
    const context = {
      root,
      programs: new HostPrograms(root, ['false']),
      store,
      logger,
      clock: new FakeClock(),
      dryRun: false,
      allowsProgramKeys: false,
    };
    const kernel = Object.assign(new KernelFileBackend(context), {
      find: async (path: string) => [path],
      read: async (path: string) => this.values[path],
      write: async (path: string, value: string) => {
        step();
        if (path === bytes && value === '0') throw new Error('EINVAL');
        if (path === bytes || path === ratio) this.values[path === bytes ? ratio : bytes] = '0';
        if (path === all) this.values[one] = value;
        this.values[path] = value;
      },
    });
    Object.assign(kernel, { bootSettings: undefined });
    const assignments = Object.entries(wanted).map(([id, value]) => ({ key: id, backend: kernel.name, id, value }));
    return enforce(assignments, { ...context, backends: [kernel] });
  }
}

const edit = fc.dictionary(fc.constantFrom(...Object.keys(atBoot)), fc.constantFrom('1', '2', '20', '30', '>25'));

test('kills at any steps of any edits lose no original', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(edit, fc.nat(9)), { maxLength: 8 }), async (history) => {
      const machine = new Machine(atBoot);
      for (const [wanted, steps] of history) await machine.run(wanted, steps);
      expect((await machine.run({})).diagnostics).toEqual([]);
      expect(machine.values).toEqual(atBoot);
      expect(machine.records).toEqual({});
    }),
    { seed: 1, numRuns: 1500 },
  );
});

test("a key that another key's write changes is set again, and restored", async () => {
  const machine = new Machine({ [all]: '0', [one]: '2' });
  expect((await machine.run({ [all]: '1', [one]: '2' })).diagnostics).toEqual([]);
  expect(machine.values).toEqual({ [all]: '1', [one]: '2' });
  await machine.run({});
  expect(machine.values).toEqual({ [all]: '0', [one]: '2' });
});

test('an exception that was added to a broad key leaves nothing of that key behind', async () => {
  const machine = new Machine({ [all]: '0', [one]: '0' });
  await machine.run({ [all]: '1' });
  await machine.run({ [all]: '1', [one]: '0' });
  await machine.run({});
  expect(machine.values).toEqual({ [all]: '0', [one]: '0' });
});

test('a ratio that our own dirty_bytes zeroed is not blamed on another writer', async () => {
  const machine = new Machine(atBoot);
  for (const wanted of [{ [ratio]: '30' }, { [bytes]: '65536' }, { [ratio]: '30' }]) await machine.run(wanted);
  expect([machine.values[ratio], machine.records[ratio]?.drift]).toEqual(['30', undefined]);
});

test('a key that a later write undoes is set again in the same pass', async () => {
  const machine = new Machine({ [all]: '0', [one]: '0' });
  expect((await machine.run({ [one]: '2', [all]: '1' })).diagnostics).toEqual([]);
  expect(machine.values).toEqual({ [all]: '1', [one]: '2' });
});

test('what our own restoring undoes is not blamed on another writer', async () => {
  const machine = new Machine({ [all]: '0', [one]: '0' });
  await machine.run({ [all]: '1', [one]: '2' });
  await machine.run({ [one]: '2' });
  expect([machine.values[one], machine.records[one]?.drift]).toEqual(['2', undefined]);
});
