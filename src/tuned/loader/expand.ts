import { quote } from '../../text/findings.js';
import { Abort, type Budget, profileLimits } from './budget.js';
import { callFunction } from './functions.js';
import type { HostFacts } from './host.js';
import type { Leftover, Value } from './model.js';

/**
 * @reference profiles Values that cannot be known
 * The agent neither writes nor restores a key whose value needs `exec`, an unknown or failing function, an undefined
 * variable, `${i:PROFILE_DIR}` or an unreadable file. For a `cmdline` key, all kernel arguments are then unknown.
 * `[variables] include=` reads only under `/etc/tuned`, and up to 64 KiB. Regular expressions run in linear time, so
 * they may have no back-reference, and no look-around but a final `(?!eno1|ens.*)` of plain words.
 *
 * The Tuned that OpenShift renders from a PerformanceProfile has `${f:exec:uname:-r}` in its `include=`, so it does not
 * resolve. Replace that call by `rt` for a real-time kernel, or else by nothing. To accept the include would drop
 * `cpu-partitioning` too.
 */

export interface Expansion extends Value {
  readonly leftovers: readonly Omit<Leftover, 'origin'>[];
}

interface ExpandContext {
  readonly variables: ReadonlyMap<string, Value>;
  /** Something that only the node has, and that may define further variables. */
  readonly gap?: string;
  readonly budget: Budget;
  readonly host?: HostFacts;
}

/** What an expansion has met so far. */
type Trace = { unresolved?: string; unknowable?: string; readonly leftovers: Omit<Leftover, 'origin'>[] };

/** What has been read since one `${`, or outside any. */
interface Frame {
  text: string;
  /** Kept apart, since a look at the end of a growing text copies all of it. */
  endsInBackslash?: boolean;
  readonly escaped: boolean;
  /** It holds something that only the node can expand, so a call around it cannot be evaluated here. */
  tainted: boolean;
}

/** Expands variables and then functions, innermost first, as TuneD does. It throws `Abort` at a limit or a failed assertion. */
export function expand(text: string, context: ExpandContext): Expansion {
  if (!text.includes('${')) return { value: text, leftovers: [] };
  const trace: Trace = { leftovers: [] };
  const value = expandCalls(expandVariables(text, context, trace), context, trace);
  return { value, unresolved: trace.unresolved, unknowable: trace.unknowable, leftovers: trace.leftovers };
}

function expandVariables(text: string, { variables, gap, budget }: ExpandContext, trace: Trace): string {
  let added = 0;
  budget.spend(text.length);
  const substituted = text.replace(/(?<!\\)\$\{(\w+)\}/g, (written, name: string) => {
    const variable = variables.get(name);
    if (variable === undefined && gap === undefined) trace.leftovers.push({ kind: 'variable', name });
    else if (variable === undefined) trace.unresolved ??= `the variable ${name} may be defined by ${gap}`;
    else {
      trace.unresolved ??= variable.unresolved;
      trace.unknowable ??= variable.unknowable;
      added += variable.value.length;
      checkLength(added);
      budget.spend(variable.value.length);
    }
    return variable?.value ?? written;
  });
  return substituted.replace(/\\(\$\{\w+\})/g, '$1');
}

function expandCalls(text: string, context: ExpandContext, trace: Trace): string {
  const outer: Frame = { text: '', escaped: false, tainted: false };
  const frames = [outer];
  const pieces = text.split(/(\$\{|\})/);
  for (const [index, piece] of pieces.entries()) {
    const [frame = outer, parent] = [frames.at(-1), frames.at(-2)];
    if (piece === '${') frames.push({ text: '', escaped: frame.endsInBackslash === true, tainted: false });
    else if (piece !== '}') append(frame, piece);
    else if (parent === undefined) {
      // TuneD gives up at a brace that closes nothing.
      outer.text += pieces.slice(index).join('');
      break;
    } else {
      frames.pop();
      context.budget.spend(frame.text.length + 10);
      const value = frame.escaped ? undefined : evaluate(frame, context, trace);
      if (value !== undefined) checkLength(parent.text.length + value.length);
      append(parent, value ?? `\${${frame.text}}`);
      parent.tainted ||= frame.tainted;
    }
  }
  const joined = frames.map((frame) => frame.text).join('${');
  return joined.includes('}') ? joined.replace('\\${f:', '${f:') : joined;
}

function append(frame: Frame, text: string): void {
  frame.text += text;
  if (text !== '') frame.endsInBackslash = text.endsWith('\\');
}

/** The value of one `${…}`, or `undefined` if its text stays. */
function evaluate(frame: Frame, { budget, host }: ExpandContext, trace: Trace): string | undefined {
  const taint = (why: string, unknowable: string | undefined): undefined => {
    frame.tainted = true;
    trace.unresolved ??= why;
    trace.unknowable ??= unknowable;
  };
  const [kind, name = '', ...args] = frame.text.split(/(?<!\\):/).map((part) => part.replaceAll('\\:', ':'));
  if (frame.text === 'i:PROFILE_DIR')
    return taint("the profile's folder depends on the node", 'the agent gives a profile no folder');
  // Once anything is left to the node, so is any name that is unknown here.
  if (kind !== 'f') frame.tainted ||= trace.unresolved !== undefined && /^\w+$/.test(frame.text);
  // A variable that the node may override could make a failing assertion hold.
  if (kind !== 'f' || frame.tainted || (trace.unresolved !== undefined && name.startsWith('assertion')))
    return undefined;

  const result = callFunction(name, args, budget, host);
  if (typeof result === 'string') return result;
  if (result.state === 'unresolved') return taint(result.why, result.unknowable);
  if (result.state === 'silent') return undefined;
  if (result.state === 'misread') {
    // The node may override the variable that is at fault.
    if (trace.unresolved !== undefined) return taint(result.why, undefined);
    trace.leftovers.push({ kind: 'arguments', name, why: result.why });
    return taint(result.why, result.why);
  }
  trace.leftovers.push({ kind: result.state, name });
  // TuneD hands the failed call's text to the call around it, which may make a plausible value of it.
  const why =
    result.state === 'function'
      ? `the agent has no function ${quote(name)}`
      : `the function ${name} cannot use its arguments`;
  trace.unknowable ??= why;
  return host === undefined ? undefined : taint(why, why);
}

function checkLength(length: number): void {
  const { maxValueLength: max } = profileLimits;
  if (length > max) throw new Abort('limit', `this value expands past the limit of ${max / 1024} KiB; shorten it`);
}
