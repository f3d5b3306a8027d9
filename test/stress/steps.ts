import * as fc from 'fast-check';
import type { Editor } from './editor.js';
import type { Referee } from './referee.js';
import type { World } from './world.js';

export interface Step {
  readonly name: string;
  take(): unknown;
  /** Ends a fault. */
  undo?(): unknown;
}

/** Edits and faults. Each kind is as likely as any other, however many targets it has. */
export function stepsFor({ nodes, services, relays }: World, editor: Editor, referee: Referee): fc.Arbitrary<Step> {
  const coin = [true, false];
  const kinds: Step[][] = [
    [{ name: 'edit the source', take: () => editor.editSource() }],
    [{ name: 'edit the FleetTuning', take: () => editor.editFleetTuning() }],
    coin.map((has) => ({ name: `edit the scope, with ${has ? 2 : 1} keys`, take: () => editor.editScope(has) })),
    coin.map((inSyntax) => ({ name: 'make a typo', take: () => editor.makeTypo(inSyntax) })),
    Object.entries(editor.slips).map(([name, take]) => ({ name, take })),
    nodes.map((node) => ({ name: `restart containers by ${node.name}`, take: () => referee.restartContainers(node) })),
    nodes.map(({ name, disk }) => ({
      name: `fill the disk of ${name}`,
      take: () => disk.fill(),
      undo: () => disk.free(),
    })),
    services.flatMap((service) =>
      (['SIGKILL', 'SIGTERM'] as const).map((signal) => ({
        name: `${signal} to ${service.name}`,
        take: () => service.end(signal),
        undo: () => service.start(),
      })),
    ),
    [...relays].flatMap(([name, relay]) =>
      (['cut', 'refuse', 'freeze', 'hang'] as const).map((fault) => ({
        name: `${fault} the connections of ${name}`,
        take: () => relay[fault](),
        undo: () => relay.resume(),
      })),
    ),
  ];
  return fc.oneof(...kinds.map((kind) => fc.constantFrom(...kind)));
}
