import { Informer, type InformerOptions } from './informer.js';
import type { Versioned } from './resource.js';

/** An optional informer, whose `onHealth` hears only of transitions. */
export class OptionalWatch<T extends Versioned> extends Informer<T> {
  constructor({ onHealth, ...options }: Omit<InformerOptions<T>, 'onHealth'> & { readonly onHealth: () => void }) {
    super({ ...options, optional: true, onTransition: onHealth });
  }
}
