import isPlainObject from 'lodash/isPlainObject.js';
import { messageOf } from '../runtime/errors.js';
import type { Context, Ensurer, Fields, Hook } from './ensurer.js';

type HookName = Exclude<keyof Ensurer, 'shouldProvisionKubeletCloudProviderConfig'>;
type Values = { [Name in HookName]: NonNullable<Ensurer[Name]> extends Hook<infer T> ? T : never };
type Hooks = { readonly [Name in HookName]?: Hook<Values[Name]> };

/** The ensurers, as one request sees them. */
export interface Chain {
  readonly ensurers: readonly Ensurer[];
  readonly context: Context;
}

/** Each ensurer's hook gets the result of the one before. */
export async function callHooks<Name extends HookName>(
  { ensurers, context }: Chain,
  name: Name,
  value: Values[Name],
  old: Values[Name] | undefined,
): Promise<Values[Name]> {
  let result = value;
  for (const ensurer of ensurers) {
    const hooks: Hooks = ensurer;
    const hook: Hook<Values[Name]> | undefined = hooks[name];
    if (hook === undefined) continue;
    result = await hook.call(ensurer, structuredClone(result), { ...context, old: structuredClone(old) });
    if (result === undefined || result === null) throw new Error(`${name} returned nothing; it must return the value`);
  }
  return result;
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
