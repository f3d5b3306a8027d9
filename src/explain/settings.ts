import { defaultPool } from '../api/names.js';
import type { NodeSetting } from '../api/values.js';
import { describeSections, describeShare } from '../tuned/desired/devices.js';
import { describeContender, isConditional, rulingsOn, type Traced } from '../tuned/desired/rulings.js';
import { type Skip } from '../tuned/desired/skips.js';
import { translate } from '../tuned/desired/translate.js';
import { layersFrom } from '../tuned/desired/tuning.js';
import { idleUnderNto } from '../tuned/layers/nto.js';
import { isStrongest, type Ruling } from '../tuned/layers/precedence.js';
import { describeLayer, layersTunedName } from '../tuned/layers/stack.js';
import { layersProfileOf, layersTunedOf } from '../tuned/layers/tuned.js';
import type { Origin, Resolution, Section, Setting, Written } from '../tuned/loader/model.js';
import { addressKey } from '../tuned/plugins/plugin.js';
import { builtInPlugins } from '../tuned/plugins/registry.js';
import { sysctl } from '../tuned/plugins/sysctl.js';
import type { Rule } from '../tuned/selection/pool.js';
import { indexBy } from '../validate/model.js';
import { type EditsOfLine, editsOfLines } from './line-edits.js';
import type { Explanation, PlacedKey, Question, ShownOrigin, ShownSetting, ShownSettings, ShownText } from './model.js';
import { allowsProgramKeys, stateOnNode, whyNotOnNode } from './report.js';

type Contender = Traced<PlacedKey>;
/** A line of a profile, or a key of a layer. */
type Author = Setting | PlacedKey;
type Entry = readonly [key: string, setting: ShownSetting];
type Standing = Omit<ShownSetting, 'value' | 'origin' | 'overrides'>;
type Shown = Pick<Explanation, 'variables' | 'sections' | 'types' | 'controls' | 'layers' | 'report'>;

const onlyLayers: Section = {
  name: sysctl.type,
  type: sysctl.type,
  headers: [],
  controls: new Map(),
  settings: new Map(),
};
const verbs = { agrees: 'already meets it', overridden: 'overrides it', cancelled: 'cancels it' } as const;

/** What becomes of every setting of a node's profile and layers. */
export class NodeSettings {
  readonly #question: Question;
  readonly #resolution: Resolution;
  readonly #show: (origin: Origin) => ShownOrigin;
  readonly #editsOf: EditsOfLine;
  readonly #rulings = new Map<Author, Ruling<Contender>>();
  /** By the one that holds in their place. */
  readonly #losers = new Map<Author, Ruling<Contender>[]>();
  /** The layers' keys that the agent refuses, or that do not get past the Node Tuning Operator, and why. */
  readonly #idle = new Map<Author, string | undefined>();
  /** By section, the settings that its plugin acts on, which include the defaults that it does not name. */
  readonly #applied = new Map<string, Map<string, Setting>>();
  /** By address, the lines that take the place of the strongest on the nodes that match their sections. */
  readonly #exceptions: ReadonlyMap<string, readonly Contender[]>;
  /** By section and key. */
  readonly #skips: ReadonlyMap<string, readonly Skip[]>;
  /** By address, or by key where there is none. */
  readonly #reported: ReadonlyMap<string, readonly NodeSetting[]>;

  constructor(
    question: Question,
    resolution: Resolution,
    winner: Rule | undefined,
    show: (origin: Origin) => ShownOrigin,
  ) {
    const { layers = [], tuneds, pool = defaultPool, plugins = builtInPlugins, isNto = false, account } = question;
    this.#question = question;
    this.#resolution = resolution;
    this.#show = show;
    this.#editsOf = editsOfLines(question, resolution, winner);
    const allows = isNto || allowsProgramKeys(account);
    const translation = translate(resolution, { plugins, allowsProgramKeys: allows, isNto });
    for (const [{ key }, { section, setting }] of isNto ? [] : translation.sources)
      this.#applied.set(section, (this.#applied.get(section) ?? new Map<string, Setting>()).set(key, setting));
    // TuneD itself applies what our agent skips.
    this.#skips = indexBy(isNto ? [] : translation.skips, ({ section = '', key }) => [`${section}\n${key ?? ''}`]);
    this.#reported = indexBy(account?.values?.settings ?? [], ({ key, backend, id }) => [
      backend === undefined || id === undefined ? key : addressKey({ backend, id }),
    ]);

    for (const one of layers) this.#idle.set(one, layersFrom([one], allows).diagnostics[0]?.message);
    const usable = layers.filter((one) => this.#idle.get(one) === undefined);
    const underNto = new Map(
      (isNto ? idleUnderNto(tuneds, pool, winner?.profile ?? '') : []).map(({ key, why }) => [key, why]),
    );
    for (const one of usable) this.#idle.set(one, underNto.get(one.key));
    // To that operator the layers are a profile, which meets the others only by being included.
    const rulings = isNto
      ? [...rulingsOn<PlacedKey>(translation, []), ...rulingsOn({ assignments: [], sources: new Map() }, usable)]
      : rulingsOn(translation, usable);
    const exceptions = rulings.flatMap(({ contender, by }) => (isConditional(contender) && !by ? contender : []));
    this.#exceptions = indexBy(exceptions, (one) => [addressKey(one)]);
    for (const ruling of rulings) {
      this.#rulings.set(authorOf(ruling.contender), ruling);
      const by = ruling.by && authorOf(ruling.by);
      if (by !== undefined)
        this.#losers
          .set(by, this.#losers.get(by) ?? [])
          .get(by)
          ?.push(ruling);
    }
  }

  show(): Shown {
    const { layers = [], isNto } = this.#question;
    const onTop = isNto ? [] : layers.flatMap((one) => this.#showLayered(one));
    const sections = [...this.#resolution.sections.values()];
    if (onTop.length > 0 && !this.#resolution.sections.has(sysctl.type)) sections.push(onlyLayers);
    // `Object.fromEntries` defines its keys, so one named `__proto__` is a key like any other.
    const bySection = (some: readonly Section[], of: (one: Section) => Entry[]): Record<string, ShownSettings> =>
      Object.fromEntries(some.map((one) => [one.name, Object.fromEntries(of(one))]));
    return {
      variables: Object.fromEntries(this.#showLines('variables', this.#resolution.variables)),
      sections: bySection(sections, ({ name, settings }) => [
        ...this.#showLines(name, new Map([...settings, ...(this.#applied.get(name) ?? [])])),
        ...(name === sysctl.type ? onTop : []),
      ]),
      types: Object.fromEntries(sections.map(({ name, type }) => [name, type])),
      controls: bySection(
        sections.filter(({ controls }) => controls.size > 0),
        ({ name, controls }) => this.#showLines(name, controls),
      ),
      layers: layers.map((one) => {
        const { key, value, layer, isOptional, isDefault, place } = one;
        const { inEffect, why } = this.#standingOf(one);
        return { key, value, layer, optional: isOptional, default: isDefault, inEffect, why, origin: place };
      }),
      report: this.#showReport(sections),
    };
  }

  #showLayered(one: PlacedKey): Entry[] {
    const ruling = this.#rulings.get(one);
    if (ruling === undefined || !isStrongest(ruling)) return [];
    const { key, value, isDefault, edit } = one;
    const [{ origin }, overrides] = [textOf(one), [...this.#stockUnder(one), ...this.#beatenBy(one, 'here')]];
    return [[key, { value, origin, overrides, default: isDefault, ...this.#standingOf(one), edit }]];
  }

  /** A line that a layer displaces shows among what that layer's key overrides. */
  #showLines(section: string, settings: ReadonlyMap<string, Setting>): Entry[] {
    return [...settings].flatMap(([key, setting]): Entry[] => {
      const { contender, by } = this.#rulings.get(setting) ?? {};
      if (by?.from === 'layer' && by.id === contender?.id) return [];
      const { value, text, unresolved } = setting;
      const texts = [...setting.overrides, setting].flatMap((written) => this.#textsOf(key, written));
      const layered = this.#layerBehind(key, setting);
      const shown: ShownSetting = {
        value,
        text: text === value ? undefined : text,
        origin: texts.pop()?.origin ?? {},
        overrides: [...this.#stockUnder(setting), ...this.#beatenBy(setting, 'here'), ...texts],
        unresolved,
        nodes: contender && !by ? this.#nodesOf(contender) : undefined,
        devices: contender?.from === 'profile' ? contender.share && describeShare(contender.share) : undefined,
        ...this.#standingOf(setting, this.#skipOf(section, key, setting)?.message),
        ...(layered ? { default: layered.isDefault, edit: layered.edit } : this.#editsOf(section, key, setting)),
      };
      return [[key, shown]];
    });
  }

  #nodesOf(one: Contender): string | undefined {
    if (one.from !== 'profile') return undefined;
    if (isConditional(one)) return `the nodes that match ${describeSections([one.section])}`;
    const others = this.#exceptions
      .get(addressKey(one))
      ?.flatMap((each) => (each.from === 'profile' ? each.section : []));
    return others && `all nodes, except those that match ${describeSections(others)}`;
  }

  #showReport(sections: readonly Section[]): Explanation['report'] {
    const { account } = this.#question;
    if (account === undefined) return undefined;
    const { isCurrent, values, notes } = account;
    const shown = new Set([
      ...Array.from(this.#rulings.values(), ({ contender }) => addressKey(contender)),
      ...sections.flatMap(({ settings }) => [...settings.keys()]),
    ]);
    const others = [...this.#reported].flatMap(([at, found]) =>
      found.filter(({ from }) => !shown.has(at) || this.#isUnread(from)),
    );
    return { current: isCurrent, complete: isCurrent && values !== undefined && !values.omitted, notes, others };
  }

  /** The kernel arguments are judged as a whole, outside any section. */
  #skipOf(section: string, key: string, setting: Setting): Skip | undefined {
    const [own] = this.#skips.get(`${section}\n`) ?? this.#skips.get(`${section}\n${key}`) ?? [];
    return own ?? this.#skips.get(`\n${key}`)?.find(({ origin }) => origin === setting.origin);
  }

  #foundFor(author: Author): NodeSetting | undefined {
    const one = this.#rulings.get(author)?.contender;
    return one && (this.#reported.get(addressKey(one)) ?? this.#reported.get(one.key))?.at(-1);
  }

  /** Whether it is a line of a stock profile that only the node has. */
  #isUnread(from: NodeSetting['from']): boolean {
    return from?.source !== undefined && !this.#resolution.files.some(({ name }) => name === from.profile);
  }

  /** What it beats in such profiles, weakest first. */
  #stockUnder(author: Author): ShownText[] {
    const { key: own, beat = [] } = this.#foundFor(author) ?? {};
    return beat.toReversed().flatMap(({ key, value: text = '', fate, from }) => {
      if (!this.#isUnread(from)) return [];
      const { profile, source: file, line } = from;
      return {
        key: key === own ? undefined : key,
        text,
        origin: { profile, file, line },
        agrees: fate === 'agrees' || undefined,
      };
    });
  }

  /** `skip` counts only for one that gives the agent no value. */
  #standingOf(author: Author, skip?: string): Standing {
    const { account } = this.#question;
    const ruling = this.#rulings.get(author);
    const one = ruling?.contender;
    const found = this.#foundFor(author);
    const beaten = ruling && whyBeaten(ruling);
    const idle =
      this.#idle.get(author) ??
      (one?.value === undefined ? skip : undefined) ??
      (one?.from === 'profile' ? one.idle : undefined);
    const why = beaten ?? idle ?? (account && one && whyNotOnNode(account, one, found));
    const cancels = this.#beatenBy(author, 'elsewhere');
    return {
      inEffect: why === undefined,
      why,
      state: account && (beaten ? 'overridden' : idle ? 'skipped' : found && stateOnNode(found, one?.value)),
      cancels: cancels.length === 0 ? undefined : cancels,
      live: found?.live,
      volatile: found?.isVolatile,
      original: found?.original,
      since: why === undefined ? found?.since : undefined,
    };
  }

  /** Weakest first, those that lose to it at its own address, or those that it cancels at another. */
  #beatenBy(author: Author, where: 'here' | 'elsewhere'): ShownText[] {
    return (this.#losers.get(author) ?? []).flatMap(({ contender: one, fate, by }) => {
      if ((one.id === by?.id) !== (where === 'here')) return [];
      const replaced = one.from === 'profile' && by?.from === 'layer' && where === 'here' ? one.setting.overrides : [];
      const own = one.from === 'layer' ? [textOf(one.layered)] : this.#textsOf(one.key, one.setting);
      const key = one.key === by?.key ? undefined : one.key;
      return [
        ...replaced.flatMap((written) => this.#textsOf(one.key, written)).map((text) => ({ key, ...text })),
        ...own.map((text) => ({ key, ...text, agrees: fate === 'agrees' || undefined })),
      ];
    });
  }

  #textsOf(key: string, written: Written): ShownText[] {
    const one = this.#layerBehind(key, written);
    return one
      ? [...this.#beatenBy(one, 'here'), textOf(one)]
      : [{ text: written.text, origin: this.#show(written.origin) }];
  }

  /** Under the Node Tuning Operator, the layer's key that a generated line stands for. */
  #layerBehind(key: string, { text, origin }: Written): PlacedKey | undefined {
    const { layers = [], pool = defaultPool, isNto } = this.#question;
    if (!isNto || ![layersTunedName, layersTunedOf(pool)].includes(origin.tuned ?? '')) return undefined;
    const isDefault = origin.profile !== layersProfileOf(pool) || undefined;
    return layers.findLast((one) => one.key === key && one.value === text && one.isDefault === isDefault);
  }
}

function whyBeaten({ contender, fate, by }: Ruling<Contender>): string | undefined {
  if (fate === 'holds') return undefined;
  if (contender.from === 'layer' && contender.layered.isDefault)
    return `it is a default, and yields to ${describeContender(by)}`;
  if (by.from === 'profile') return `${describeContender(by)} ${verbs[fate]}`;
  return `${describeLayer(by.layered.layer)} ${verbs[fate]} with ${by.key}=${by.value}`;
}

function textOf({ value, layer, place, isDefault }: PlacedKey): ShownText {
  return { text: value, origin: { layer, ...place }, default: isDefault };
}

function authorOf(one: Contender): Author {
  return one.from === 'layer' ? one.layered : one.setting;
}
