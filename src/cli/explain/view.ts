import type {
  Explanation,
  ShownInclude,
  ShownLayerKey,
  ShownOrigin,
  ShownRule,
  ShownSettings,
} from '../../explain/model.js';
import { describeLayer } from '../../tuned/layers/stack.js';
import { type Colour, type Paint, visible } from '../common/terminal.js';

/** Its text may hold anything. It is made safe in one place, as it is printed. */
type Line = readonly [depth: number, text: string, colour?: Colour];

const outcomes: Readonly<Record<ShownRule['outcome'], readonly [word: string, colour?: Colour]>> = {
  wins: ['wins', 'green'],
  outranked: ['loses'],
  'no-match': ['loses'],
  unresolved: ['may win', 'yellow'],
};

const includeNotes: Readonly<Record<ShownInclude['state'], string>> = {
  loaded: '',
  repeated: 'already loaded, and counts there',
  absent: 'optional, and not found',
  unresolved: 'unresolved: only the node has it',
  missing: 'not found',
};

export function explanationView(explanation: Explanation, paint: Paint): string {
  const { rules, includes, variables, sections, layers, unresolved, faults } = explanation;
  const blocks = [
    headLines(explanation),
    titled('Rules, in the order in which they are tried', rules.flatMap(ruleLines)),
    titled(
      'Includes, each overridden by those after it and by its parent',
      includes.flatMap((include) => includeLines(include, 1)),
    ),
    titled('[variables]', settingLines(variables)),
    ...Object.entries(sections).map(([name, settings]) => sectionLines(name, settings, explanation)),
    titled('Layers, from weakest to strongest', layers.flatMap(layerLines)),
    titled('Kernel arguments', argumentLines(explanation)),
    titled(
      'Unresolved',
      unresolved.map(({ what, why }) => [1, `${what}: ${why}`, 'yellow']),
    ),
    titled(
      'Faults: the above holds only once these are mended',
      faults.flatMap(({ message, origin = {} }): Line[] => [
        [1, message, 'red'],
        [3, `at ${describeOrigin(origin)}`, 'dim'],
      ]),
    ),
  ];
  const print = ([depth, text, colour]: Line): string => `${'  '.repeat(depth)}${paint(colour, visible(text))}\n`;
  return blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(print).join(''))
    .join('\n');
}

function titled(title: string, lines: readonly Line[]): Line[] {
  return lines.length === 0 ? [] : [[0, title, 'bold'], ...lines];
}

function headLines({ cluster, node, pool, nodeLabels, profile }: Explanation): Line[] {
  const labels = Object.entries(nodeLabels).map(([key, value]) => `${key}=${value}`);
  const fields = {
    Cluster: cluster,
    Node: node,
    Pool: pool,
    Labels: labels.join(', ') || '(none)',
    Profile: profile ?? '(none: no rule matches this node)',
  };
  return Object.entries(fields).flatMap(([name, value]): Line[] =>
    value === undefined ? [] : [[0, `${name}:`.padEnd(9) + value]],
  );
}

function argumentLines({ cmdline, kernelArguments }: Explanation): Line[] {
  if (kernelArguments.length === 0) return cmdline === null ? [] : [[1, '(none)']];
  return [
    [1, kernelArguments.join(' ')],
    [1, 'As a list, for a bootstrap template:', 'dim'],
    ...kernelArguments.map((argument): Line => [2, `- ${JSON.stringify(argument)}`]),
  ];
}

function layerLines({ key, value, layer, optional, why, origin }: ShownLayerKey): Line[] {
  const head = `${key} = ${value}${optional ? ' (optional)' : ''}`;
  return [
    why === undefined ? [1, head] : [1, `${head} is not in effect: ${why}`, 'yellow'],
    [3, `from ${describeOrigin({ layer, ...origin })}`, 'dim'],
  ];
}

function ruleLines({ profile, priority, outcome, why, origin }: ShownRule): Line[] {
  const [word, colour] = outcomes[outcome];
  return [
    [1, `${profile}, at priority ${priority}, ${word}: ${why}`, colour],
    [3, `from ${describeOrigin(origin)}`, 'dim'],
  ];
}

function includeLines({ name, state, origin, includes }: ShownInclude, depth: number): Line[] {
  const note = origin === undefined ? includeNotes[state] : describeOrigin({ ...origin, profile: undefined });
  return [[depth, `${name} (${note})`], ...includes.flatMap((include) => includeLines(include, depth + 1))];
}

function sectionLines(name: string, settings: ShownSettings, { types, controls }: Explanation): Line[] {
  const own = Object.hasOwn(controls, name) ? controls[name] : undefined;
  const title = `[${name}]${types[name] === name ? '' : `, of type ${types[name]}`}`;
  return [[0, title, 'bold'], ...settingLines(own ?? {}), ...settingLines(settings)];
}

function settingLines(settings: ShownSettings): Line[] {
  return Object.entries(settings).flatMap(([key, { value, text, origin, overrides, unresolved }]): Line[] => {
    const details = [
      `from ${describeOrigin(origin)}`,
      ...(text === undefined ? [] : [`written as ${text}`]),
      ...overrides.toReversed().map((earlier) => `overrides ${earlier.text} from ${describeOrigin(earlier.origin)}`),
    ];
    const head: Line =
      unresolved === undefined ? [1, `${key} = ${value}`] : [1, `${key} = ${value} (unresolved)`, 'yellow'];
    return [head, ...details.map((detail): Line => [3, detail, 'dim'])];
  });
}

function describeOrigin({ layer, tuned, profile, file, source, line, live }: ShownOrigin): string {
  const parts = [
    layer !== undefined && describeLayer(layer),
    tuned !== undefined && `Tuned ${tuned}`,
    profile !== undefined && `profile ${profile}`,
    file !== undefined && `${file}${line === undefined ? '' : `:${line}`}`,
    source !== undefined && `ConfigMap ${source}${line === undefined ? '' : `, line ${line}`}`,
    live === true && 'only in the hosted cluster',
  ];
  return parts.filter(Boolean).join(', ');
}
