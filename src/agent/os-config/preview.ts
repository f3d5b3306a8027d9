import type { Systemd } from '../../host/systemd.js';
import { messageOf } from '../../runtime/errors.js';
import { isTemplate, type Wanted } from './model.js';
import { isMisenabled, type Plan } from './plan.js';

/** What a pass would do, in its order. It only reads. */
export async function preview(wanted: Wanted, plan: Plan, systemd: Systemd): Promise<string[]> {
  const units = wanted.units.filter(({ name }) => !isTemplate(name));
  const enablement = async (): Promise<string[]> => {
    const states = await systemd.fileStates(units.map(({ name }) => name));
    const wrong = units.filter((unit) => isMisenabled(unit, states.get(unit.name)));
    return wrong.map(({ name, enabled }) => `would ${enabled ? 'enable' : 'disable'} ${name}`);
  };
  const unknown = (error: unknown): string[] => [`cannot see which units are enabled: ${messageOf(error)}`];
  const removalOf = (name: string): string[] => {
    const { ownsFile = false, dropIns = [] } = plan.journal.units[name] ?? {};
    return ownsFile ? [`would remove the unit ${name}`] : dropIns.map((path) => `would remove ${path}`);
  };
  return [
    ...[...plan.stale].map(([path, what]) => `would ${what === 'content' ? 'write' : 'set the mode of'} ${path}`),
    ...(units.length === 0 ? [] : await enablement().catch(unknown)),
    ...plan.removedUnits.flatMap(removalOf),
    ...units.filter(({ name }) => plan.journal.due.includes(name)).map(({ name, action }) => `would ${action} ${name}`),
    ...plan.removedFiles.map((path) => `would remove ${path}`),
  ];
}
