export const profileLimits = {
  maxIncludeDepth: 32,
  maxProfiles: 256,
  /** Of one value, expanded. */
  maxValueLength: 64 * 1024,
  /** The highest that Linux supports is 8191. */
  maxCpu: 16_383,
  maxRegexLength: 1024,
} as const;

/** Ends the reading of one value or profile. It never leaves the loader. */
export class Abort extends Error {
  readonly kind: 'limit' | 'assertion';

  constructor(kind: 'limit' | 'assertion', message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Bounds the work of one or many resolutions. A unit is about the cost of copying a character. */
export class Budget {
  #left = 20_000_000;

  get isSpent(): boolean {
    return this.#left < 0;
  }

  spend(units: number): void {
    this.#left -= units;
    if (this.isSpent)
      throw new Abort(
        'limit',
        'the profiles take more than the limit of work to resolve; use fewer includes, variables and functions',
      );
  }
}
