import type { Problem } from '../../api/problem.js';
import { tunedApiVersion } from '../../api/tuned.js';
import type { ApiError } from '../../kube/errors.js';
import { type NodeRecord, nodeSchema, type ProfileRecord, profileSchema } from '../../nodes/records.js';
import type { Rate } from '../../runtime/token-bucket.js';
import { EventMeter } from './event-meter.js';
import { RecordWatch, type RecordWatchOptions } from './record-watch.js';

export interface NodeWatchOptions
  extends Pick<RecordWatchOptions<never>, 'client' | 'clock' | 'onChange' | 'onHealth'> {
  readonly targetNamespace: string;
}

/** For both watches together. The burst covers one edit reaching 5,000 nodes. */
const eventRate: Rate = { perSecond: 200, burst: 20_000 };

/** One hosted cluster's Nodes and, once it has any, its Profiles. */
export class NodeWatch {
  readonly #options: NodeWatchOptions;
  readonly #meter: EventMeter;
  readonly #nodes: RecordWatch<NodeRecord>;
  #profiles: RecordWatch<ProfileRecord> | undefined;

  constructor(options: NodeWatchOptions) {
    this.#options = options;
    this.#meter = new EventMeter(eventRate, options.clock, options.onHealth);
    this.#nodes = new RecordWatch({
      ...options,
      apiVersion: 'v1',
      plural: 'nodes',
      schema: nodeSchema,
      meter: this.#meter,
      onChange: () => {
        this.#followProfiles();
        options.onChange();
      },
    });
  }

  /** Whether `nodes()` is up to date. */
  get seesNodes(): boolean {
    return this.#nodes.isCurrent && !this.#meter.isFlooded;
  }

  /** Whether `profileOf` is too. */
  get seesAll(): boolean {
    return this.seesNodes && (this.#profiles?.isCurrent ?? true);
  }

  /** Whether the Nodes are seen, and the cluster has no Profile CRD. */
  get lacksProfiles(): boolean {
    return this.seesNodes && this.#profiles?.failure?.kind === 'not-found';
  }

  get isFilling(): boolean {
    return !this.seesAll && this.problem === undefined;
  }

  /** Why it does not see all, once that is known. */
  get problem(): Problem | undefined {
    const { targetNamespace } = this.#options;
    if (this.#nodes.failure) return unseen(causeOf(this.#nodes.failure, 'Nodes'));
    if (this.#profiles?.failure) return unseen(causeOf(this.#profiles.failure, `Profiles in "${targetNamespace}"`));
    const flood = `Nodes and Profiles change more than ${eventRate.perSecond} times a second; find the writer and stop it`;
    return this.#meter.isFlooded ? unseen(flood) : undefined;
  }

  nodes(): NodeRecord[] {
    return this.#nodes.records();
  }

  profileOf(name: string): ProfileRecord | undefined {
    return this.#profiles?.get(name);
  }

  close(): void {
    this.#nodes.close();
    this.#profiles?.close();
    this.#meter.close();
  }

  #followProfiles(): void {
    if (this.#profiles !== undefined || this.#nodes.isEmpty) return;
    this.#profiles = new RecordWatch({
      ...this.#options,
      apiVersion: tunedApiVersion,
      plural: 'profiles',
      namespace: this.#options.targetNamespace,
      schema: profileSchema,
      meter: this.#meter,
    });
  }
}

function unseen(cause: string): Problem {
  return { severity: 'warning', reason: 'NodesUnseen', message: `its nodes cannot be seen, because ${cause}` };
}

function causeOf({ kind }: ApiError, what: string): string {
  switch (kind) {
    case 'forbidden':
      return `we may not list and watch ${what}; grant that, as deploy/hosted does`;
    case 'not-found':
      return `the server does not serve ${what}; install deploy/crds/profiles.yaml there`;
    case 'too-large':
      return `its ${what} are more than we hold; remove surplus ones`;
    default:
      return `the watch of ${what} fails; it is being retried`;
  }
}
