import { type Verdict, verdictOf } from './judge.js';

/** The Node Tuning Operator's agent stamps its Node before TuneD reloads, and reports a failure only afterwards. */
export const settleMs = 5000;

/** What must be remembered of a node between two looks at it. */
export interface Sighting {
  readonly contentHash: string;
  readonly isFine: boolean;
  readonly believedFromMs: number;
}

/**
 * Holds back a provisional verdict until the node's conditions have had time to follow the content.
 * Once they have, bad news counts at once, and good news must last again.
 */
export function settle(
  verdict: Verdict,
  contentHash: string,
  last: Sighting | undefined,
  nowMs: number,
): { readonly verdict: Verdict; readonly sighting?: Sighting } {
  if (!verdict.isProvisional) return { verdict };
  const isFine = verdict.state === 'current';
  const goesOn = last?.contentHash === contentHash && (last.isFine || !isFine);
  const believedFromMs = goesOn ? last.believedFromMs : nowMs + settleMs;
  return {
    verdict: nowMs < believedFromMs ? verdictOf('Settling') : verdict,
    sighting: { contentHash, isFine, believedFromMs },
  };
}
