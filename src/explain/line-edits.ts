import maxBy from 'lodash/maxBy.js';
import memoize from 'lodash/memoize.js';
import { keyStatement, ruleName, type Statement, statementsOfSpecs } from '../tuned/desired/statements.js';
import type { Include, Resolution, Setting } from '../tuned/loader/model.js';
import { variablesIn } from '../tuned/loader/variables.js';
import type { Rule } from '../tuned/selection/pool.js';
import { statementsOfReach } from './changes.js';
import type { ShownEdit } from './history.js';
import type { Question, ShownSetting } from './model.js';

export type EditsOfLine = (section: string, key: string, setting: Setting) => Pick<ShownSetting, 'edit' | 'routeEdit'>;

const includeName = keyStatement('main', 'include', '').name;

/** Finds the edits that gave a node a profile's line: that of the line or a variable in it, and any later one of the way there. */
export function editsOfLines(question: Question, resolution: Resolution, winner: Rule | undefined): EditsOfLine {
  const { editOf, tuneds, pool, cluster } = question;
  if (editOf === undefined || winner === undefined) return () => ({});
  const statementsIn = memoize((source: string) =>
    statementsOfSpecs(tuneds.flatMap((tuned) => ((tuned.source ?? '') === source ? tuned.spec : []))),
  );
  const reach = statementsOfReach(pool, cluster?.split('/').at(-1));

  const routeTo = memoize((profile: string) => {
    const chain = chainTo(profile, resolution.includes);
    const includers = chain.slice(0, -1).map(({ name }) => name);
    const isOnRoute = ({ name, profile: within = '' }: Statement): boolean =>
      name === ruleName(winner.profile) || (name === includeName && includers.includes(within));
    const sources = new Set([winner.tuned.source, ...chain.map(({ origin }) => origin?.source)]);
    const edits = [...sources].flatMap((source = '') =>
      [...statementsIn(source).filter(isOnRoute), ...reach].flatMap((one) => {
        const edit = editOf(source, one);
        const of = `${reach.includes(one) ? "its source's " : ''}${one.name}${one.profile ? ` in ${one.profile}` : ''}`;
        return edit === undefined || edit.orEarlier ? [] : { ...edit, of };
      }),
    );
    return maxBy(edits, orderOf);
  });

  return (section, key, setting) => {
    const lines = new Map([[setting, keyStatement(section, key, setting.text, setting.origin.profile)]]);
    for (const { text } of lines.keys()) {
      for (const name of variablesIn(text)) {
        const variable = resolution.variables.get(name);
        if (variable) lines.set(variable, keyStatement('variables', name, variable.text, variable.origin.profile));
      }
    }
    const edits = [...lines].flatMap(([{ origin }, line]) => editOf(origin.source ?? '', line) ?? []);
    const [edit, route] = [maxBy(edits, orderOf), routeTo(setting.origin.profile)];
    return { edit, routeEdit: route && (edit === undefined || orderOf(route) > orderOf(edit)) ? route : undefined };
  };
}

/** From the recommended profile down to this one. */
function chainTo(profile: string, includes: readonly Include[]): Include[] {
  for (const include of includes) {
    if (include.name === profile && include.state === 'loaded') return [include];
    const rest = chainTo(profile, include.includes);
    if (rest.length > 0) return [include, ...rest];
  }
  return [];
}

function orderOf({ time = '', revision = '' }: ShownEdit): string {
  return time + revision.padStart(20);
}
