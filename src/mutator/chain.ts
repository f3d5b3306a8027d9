import isPlainObject from 'lodash/isPlainObject.js';
import { messageOf } from '../runtime/errors.js';
import type { Context, Ensurer, Fields, Hook } from './ensurer.js';

type HookName = Exclude<keyof Ensurer, 'shouldProvisionKubeletCloudProviderConfig'>;
type Values = { [Name in HookName]: NonNullable<Ensurer[Name]> extends Hook<infer T> ? T : never };
type Hooks = { readonly [Name in HookName]?: Hook<Values[Name]> };

/** The ensurers, as one request sees them. */
export class Chain {
  readonly #ensurers: readonly Ensurer[];
  readonly #context: Context;

  constructor(ensurers: readonly Ensurer[], context: Context) {
    this.#ensurers = ensurers;
    this.#context = context;
  }

  /** What no hook would see is not read, so that its faults deny nothing. */
  has(name: HookName): boolean {
    return this.#ensurers.some((ensurer) => ensurer[name] !== undefined);
  }

  async call<Name extends HookName>(
    name: Name,
    value: Values[Name],
    old: Values[Name] | undefined,
  ): Promise<Values[Name]> {
    let result = value;
    for (const ensurer of this.#ensurers) {
      const hooks: Hooks = ensurer;
      const hook: Hook<Values[Name]> | undefined = hooks[name];
      if (hook === undefined) continue;
      result = await hook.call(ensurer, structuredClone(result), { ...this.#context, old: structuredClone(old) });
      if (result === undefined || result === null)
        throw new Error(`${name} returned nothing; it must return the value`);
    }
    return result;
  }

  /** The ensurers that want a cloud provider file for this object. */
  async provisioning(): Promise<Chain> {
    const willing: Ensurer[] = [];
    for (const ensurer of this.#ensurers) {
      if ((await ensurer.shouldProvisionKubeletCloudProviderConfig?.(this.#context)) ?? true) willing.push(ensurer);
    }
    return new Chain(willing, this.#context);
  }
}

/** Names the place in whatever `work` throws. */
export async function at<T>(place: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw new Error(`${place}: ${messageOf(cause)}`, { cause });
  }
}

/** For reading the old object, whose faults must not stop the update that mends them. */
export function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export function isFields(value: unknown): value is Fields {
  return isPlainObject(value);
}
