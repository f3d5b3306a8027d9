import { quote } from '../../text/findings.js';

/** What is wrong with a value, before it is worded as a finding. */
export interface Fault {
  /** False where the kernel takes the value, but not as it was meant. */
  readonly invalid: boolean;
  readonly cause: string;
  readonly fix: string;
}

export function invalid(cause: string, fix: string): Fault {
  return { invalid: true, cause, fix };
}

export function surprising(cause: string, fix: string): Fault {
  return { invalid: false, cause, fix };
}

export function didYouMean(value: string): string {
  return `did you mean ${quote(value)}?`;
}
