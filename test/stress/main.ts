import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import * as fc from 'fast-check';
import { eventually } from '../../hack/lib/eventually.js';
import { Editor } from './editor.js';
import { converge, goQuiet, PATIENCE, revert } from './ending.js';
import { Referee } from './referee.js';
import { type Step, stepsFor } from './steps.js';
import { buildWorld } from './world.js';

const STEP_MS = 750;
/** In steps. The longest outlasts a Lease. */
const FAULT_LENGTHS = [1, 2, 4, 8, 30];

function positive(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number above 0.');
}

const { seed = randomInt(1, 1_000_000), minutes } = new Command('hack/stress')
  .description('Runs controllers, agents and gates together under faults, and checks that nothing is lost.')
  .option('--seed <number>', 'fixes the steps, though not their timing (default: random)', positive)
  .option('--minutes <number>', 'about how long the faults go on', positive, 2)
  .parse()
  .opts<{ seed?: number; minutes: number }>();

// The servers and their files go when this process exits.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));
const say = (text: string): void => console.log(`${process.uptime().toFixed(0).padStart(5)} s  ${text}`);

say(`seed ${seed}: starting three API servers`);
const world = await buildWorld();
const editor = new Editor(world);
const referee = new Referee(world);

function check(): void {
  assert.deepEqual([...referee.breaches], []);
  for (const service of [...world.services, editor.commands]) {
    assert.ok(!service.hasLeaked, `${service.name} printed a credential`);
    assert.ok(!service.hasDied, `${service.name} ended by itself`);
  }
}

async function runFaults(): Promise<void> {
  const turn = fc.tuple(stepsFor(world, editor, referee), fc.constantFrom(...FAULT_LENGTHS));
  const turns = fc.sample(turn, { seed, numRuns: Math.ceil((minutes * 60_000) / STEP_MS), unbiased: true });
  const endings = new Map<Step, number>();
  for (const [index, [step, length]] of turns.entries()) {
    say(step.name);
    await Promise.all([step.take(), sleep(STEP_MS)]);
    check();
    endings.set(step, index + length);
    for (const [fault, at] of endings) {
      if (at > index && index < turns.length - 1) continue;
      endings.delete(fault);
      await fault.undo?.();
    }
  }
  say(`the faults are over, after ${turns.length} steps`);
}

try {
  for (const service of world.services) service.start();
  await converge(world, editor);
  await referee.start();
  await runFaults();
  await converge(world, editor);
  for (const node of world.nodes) {
    const run = await referee.restartContainers(node);
    await eventually(() => referee.cleared.has(run), PATIENCE);
  }
  say(`converged; the gate has cleared ${referee.cleared.size} runs of containers`);
  await goQuiet(world);
  referee.stop();
  await revert(world);
  check();
  say(`seed ${seed} passed: nothing lost, no credential printed, quiet, and every original given back`);
  process.exit(0);
} catch (error) {
  for (const service of world.services) console.error(`\n${service.name}:\n${service.lastLines()}`);
  console.error(`\nseed ${seed} failed: ${error instanceof Error ? error.message : String(error)}`);
  for (const breach of referee.breaches) console.error(breach);
  process.exit(1);
}
