import { createRequire } from 'node:module';
import type { Argument } from 'commander';

/** The process, as far as a command may know it. */
export interface Io {
  readonly stdin: NodeJS.ReadStream;
  readonly stdout: NodeJS.WriteStream;
  readonly stderr: NodeJS.WriteStream;
  readonly env: NodeJS.ProcessEnv;
}

export const exit = { fine: 0, findings: 1, cannotRun: 2 } as const;
export type ExitCode = (typeof exit)[keyof typeof exit];

export function packageVersion(): string {
  const manifest: unknown = createRequire(import.meta.url)('tunebridge/package.json');
  return manifest instanceof Object && 'version' in manifest ? String(manifest.version) : 'unknown';
}

/** What each folder's `command.ts` declares. It has either `verbs` or `load`. */
export interface Subcommand<Flags = never, Operand = never> {
  readonly name: string;
  readonly summary: string;
  /** Each is what follows the command's name. */
  readonly examples: readonly [string, ...string[]];
  /** Follows the examples in the help. */
  readonly footnote?: string;
  readonly operand?: Argument;
  readonly flags?: readonly Flag[];
  readonly verbs?: readonly Subcommand[];
  /** Why the parser refused this command line, where its own words would mislead. */
  readonly diagnose?: (argv: readonly string[]) => string | undefined;
  /** Imports the action. Only the command that runs is loaded, which keeps help and completion quick. */
  readonly load?: () => Promise<(flags: Flags, io: Io, operand: Operand) => ExitCode | Promise<ExitCode>>;
}

interface FlagSettings {
  /** `earlier` is the value so far of a flag that is repeated. */
  parse?(text: string, earlier?: unknown): unknown;
  readonly choices?: readonly string[];
  /** As a user would type it. */
  readonly default?: string | true;
  /** Likewise, the value of a flag that is given without its optional one. */
  readonly preset?: string;
  readonly required?: true;
  readonly env?: string;
  /** These two name other flags as an action does, such as `hostedKubeconfig`. */
  readonly conflicts?: string[];
  readonly implies?: Record<string, unknown>;
}

/** The parser, the help, completion and the type that an action is given all follow from this. */
export interface Flag<Usage extends string = string> extends FlagSettings {
  /** Such as `-n, --namespace <name>`. */
  readonly usage: Usage;
  /** A flag without any is hidden. */
  readonly help: string;
}

export function newFlag<Usage extends string>(usage: Usage, help: string): Flag<Usage>;
export function newFlag<Usage extends string, const Settings extends FlagSettings>(
  usage: Usage,
  help: string,
  settings: Settings,
): Pick<Flag<Usage>, 'usage' | 'help'> & Settings;
export function newFlag(usage: string, help: string, settings?: FlagSettings): Flag {
  return { usage, help, ...settings };
}

/** What an action is given for a list of flags: `--host-root <folder>` with a default becomes `hostRoot: string`. */
export type FlagValues<Flags extends readonly Flag[]> = Partial<ByName<Flags[number]>> &
  ByName<Extract<Flags[number], { default: unknown } | { required: true }>>;

type ByName<F extends Flag> = { readonly [One in F as NameIn<`${One['usage']} `>]: ValueOf<One> };
type NameIn<Usage> = Usage extends `${string}--${infer Name} ${string}` ? CamelCase<Name> : never;
type CamelCase<Name extends string> = Name extends `${infer Word}-${infer Rest}`
  ? `${Word}${Capitalize<CamelCase<Rest>>}`
  : Name;
type ValueOf<F extends Flag> = F extends { parse(text: string): infer Parsed }
  ? Parsed
  : F extends { choices: readonly (infer Choice)[] }
    ? Choice
    : F['usage'] extends `${string}>`
      ? string
      : boolean;
