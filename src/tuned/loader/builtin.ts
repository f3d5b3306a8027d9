import { quote } from '../../text/findings.js';
import type { Budget } from './budget.js';

export type CallResult =
  | { readonly state: 'value'; readonly value: string }
  /** An assertion that holds. TuneD leaves the call's text in place. */
  | { readonly state: 'silent' }
  /** With `unknowable`, the agent has no result either. */
  | { readonly state: 'unresolved'; readonly why: string; readonly unknowable?: string }
  /** TuneD logs an error, and leaves the call's text in place. */
  | { readonly state: 'function' | 'arguments' };

/** One of TuneD's `${f:…}` functions. */
export interface Builtin {
  /** Absent for any number. */
  readonly arity?: number;
  call(args: readonly string[], budget: Budget): CallResult;
}

export const value = (text: string): CallResult => ({ state: 'value', value: text });

export const unknowable = (why: string): CallResult => ({ state: 'unresolved', why, unknowable: why });

export function needsPython(pattern: string): string {
  return `the regular expression ${quote(pattern)} needs Python's engine`;
}
