import { quote } from '../../text/findings.js';
import { Abort, type Budget, profileLimits } from './budget.js';
import { callFunction } from './functions.js';
import type { HostFacts } from './host.js';
import type { Leftover } from './model.js';

export interface Expansion {
  readonly value: string;
  readonly unresolved?: string;
  readonly unknowable?: string;
  readonly leftovers: readonly Omit<Leftover, 'origin'>[];
}

interface ExpandContext {
  readonly variables: ReadonlyMap<string, Pick<Expansion, 'value' | 'unresolved' | 'unknowable'>>;
  /** Something that only the node has, and that may define further variables. */
  readonly gap?: string;
  readonly budget: Budget;
  readonly host?: HostFacts;
}

/** What has been read since one `${`, or outside any. */
interface Frame {
  text: string;
  readonly escaped: boolean;
  /** It holds something that only the node can expand, so a call around it cannot be evaluated here. */
  tainted: boolean;
}

/** Expands variables and then functions, innermost first, as TuneD does. It throws `Abort` at a limit or a failed assertion. */
export function expand(text: string, context: ExpandContext): Expansion {
  if (!text.includes('${')) return { value: text, leftovers: [] };
  const expander = new Expander(context);
  const value = expander.functions(expander.variables(text));
  const { unresolved, unknowable, leftovers } = expander;
  return { value, unresolved, unknowable, leftovers };
}

class Expander {
  unresolved: string | undefined;
  unknowable: string | undefined;
  readonly leftovers: Omit<Leftover, 'origin'>[] = [];
  readonly #context: ExpandContext;
  /** Unknown names, which the node may know. */
  readonly #open = new Set<string>();

  constructor(context: ExpandContext) {
    this.#context = context;
  }

  variables(text: string): string {
    const { variables, gap, budget } = this.#context;
    let length = text.length;
    budget.spend(length);
    const substituted = text.replace(/(?<!\\)\$\{(\w+)\}/g, (written, name: string) => {
      const variable = variables.get(name);
      if (variable === undefined && gap === undefined) this.leftovers.push({ kind: 'variable', name });
      else if (variable === undefined) {
        this.#open.add(name);
        this.unresolved ??= `the variable ${name} may be defined by ${gap}`;
      } else {
        this.unresolved ??= variable.unresolved;
        this.unknowable ??= variable.unknowable;
        length += variable.value.length;
        checkLength(length - text.length);
        budget.spend(variable.value.length);
      }
      return variable?.value ?? written;
    });
    return substituted.replace(/\\(\$\{\w+\})/g, '$1');
  }

  functions(text: string): string {
    const outer: Frame = { text: '', escaped: false, tainted: false };
    const frames = [outer];
    const pieces = text.split(/(\$\{|\})/);
    for (const [index, piece] of pieces.entries()) {
      const frame = frames.at(-1) ?? outer;
      if (piece === '${') frames.push({ text: '', escaped: frame.text.endsWith('\\'), tainted: false });
      else if (piece !== '}') frame.text += piece;
      else if (frame === outer) {
        // TuneD gives up at a brace that closes nothing.
        outer.text += pieces.slice(index).join('');
        break;
      } else {
        frames.pop();
        this.#close(frame, frames.at(-1) ?? outer);
      }
    }
    const joined = frames.map((frame) => frame.text).join('${');
    return joined.includes('}') ? joined.replace('\\${f:', '${f:') : joined;
  }

  #close(frame: Frame, parent: Frame): void {
    this.#context.budget.spend(frame.text.length + 10);
    const value = frame.escaped ? undefined : this.#evaluate(frame);
    if (value !== undefined) checkLength(parent.text.length + value.length);
    parent.text += value ?? `\${${frame.text}}`;
    parent.tainted ||= frame.tainted;
  }

  #evaluate(frame: Frame): string | undefined {
    const [kind, name = '', ...args] = frame.text.split(/(?<!\\):/).map((part) => part.replaceAll('\\:', ':'));
    if (frame.text === 'i:PROFILE_DIR')
      return this.#taint(frame, "the profile's folder depends on the node", 'the agent gives a profile no folder');
    if (kind !== 'f') {
      // An unknown name that came in with an unresolved variable's value is as open as that variable.
      const isOpen = this.#open.has(frame.text) || (this.unresolved !== undefined && /^\w+$/.test(frame.text));
      frame.tainted ||= isOpen;
      return undefined;
    }
    // A variable that the node may override could make a failing assertion hold.
    if (frame.tainted || (this.unresolved !== undefined && name.startsWith('assertion'))) return undefined;

    const result = callFunction(name, args, this.#context.budget, this.#context.host);
    if (result.state === 'value') return result.value;
    if (result.state === 'unresolved') return this.#taint(frame, result.why, result.unknowable);
    if (result.state === 'silent') return undefined;
    this.leftovers.push({ kind: result.state, name });
    // TuneD hands the failed call's text to the call around it, which may make a plausible value of it.
    const why =
      result.state === 'function'
        ? `the agent has no function ${quote(name)}`
        : `the function ${name} cannot use its arguments`;
    this.unknowable ??= why;
    return this.#context.host === undefined ? undefined : this.#taint(frame, why, why);
  }

  #taint(frame: Frame, why: string, unknowable: string | undefined): undefined {
    frame.tainted = true;
    this.unresolved ??= why;
    this.unknowable ??= unknowable;
  }
}

function checkLength(length: number): void {
  if (length <= profileLimits.maxValueLength) return;
  throw new Abort(
    'limit',
    `this value expands past the limit of ${profileLimits.maxValueLength / 1024} KiB; shorten it`,
  );
}
