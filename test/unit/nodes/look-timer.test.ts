import { expect, it, vi } from 'vitest';
import { LookTimer } from '../../../src/controller/nodes/look-timer.js';
import { Rush } from '../../../src/runtime/rush.js';
import { FakeClock } from '../../support/fake-clock.js';

it('makes restless nodes wait for a look, but never a rollout', async () => {
  const [clock, look] = [new FakeClock(), vi.fn<() => void>()];
  let isAwaited = false;
  const timer = new LookTimer({ clock, rush: new Rush(clock), look, isAwaited: () => isAwaited });
  for (let looks = 0; looks < 40; looks++) timer.charge(true, 0);
  timer.soon();
  await clock.advance(10_000);
  expect(look).not.toHaveBeenCalled();

  isAwaited = true;
  timer.soon();
  await clock.advance(1000);
  expect(look).toHaveBeenCalledOnce();
});
