import type { Roster } from '../fleet/cluster.js';
import { keyOf } from '../kube/resource.js';
import type { Catalog } from './catalog.js';
import type { Context } from './context.js';
import { Member } from './member.js';

/** Keeps one bridge running for each cluster that this process serves. */
export class Controller {
  readonly #context: Context;
  readonly #roster: Roster;
  readonly #catalog: Catalog;
  readonly #members = new Map<string, Member>();

  constructor(context: Context, roster: Roster, catalog: Catalog) {
    this.#context = context;
    this.#roster = roster;
    this.#catalog = catalog;
  }

  /** Call once the management caches are filled. */
  start(): void {
    for (const cluster of this.#roster.served()) {
      const member = new Member(cluster, { context: this.#context, catalog: this.#catalog });
      this.#members.set(keyOf(cluster), member);
      member.bridge.hosted?.watch();
    }
  }

  /** Lets writes in flight finish, and starts no other. */
  async drain(): Promise<void> {
    await Promise.all([...this.#members.values()].map((member) => member.bridge.drain()));
  }

  close(): void {
    for (const member of this.#members.values()) member.close();
  }
}
