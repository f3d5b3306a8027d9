import type { TunedSpec } from '../../api/tuned.js';
import { parseIni } from '../../tuned/loader/ini.js';
import type { ProfileFile } from '../../tuned/loader/model.js';
import { stockProfiles } from '../../tuned/loader/stock.js';
import type { Io } from './subcommand.js';
import { say } from './terminal.js';

/** Says once how to get the stock profiles, if these Tuneds need one and none is here. */
export function noteMissingStock(io: Io, specs: readonly TunedSpec[], stock: readonly ProfileFile[] = []): void {
  if (stock.length > 0) return;
  const profiles = specs.flatMap(({ profile = [] }) => profile);
  const defined = new Set(profiles.map(({ name }) => name));
  const named = [
    ...specs.flatMap(({ recommend = [] }) => recommend.map(({ profile = '' }) => profile)),
    ...profiles.map(({ data = '' }) => includesIn(data)),
  ].flatMap((text) => text.match(/\w[\w.-]*/g) ?? []);
  const missing = named.find((name) => stockProfiles.includes(name) && !defined.has(name));
  if (missing === undefined) return;
  const fix = `run this in tunebridge's image, or unpack the tuned package ("apt-get download tuned && dpkg -x tuned_*.deb tuned") and pass --profile-dir tuned/usr/lib/tuned`;
  say(io, 'note', `TuneD's stock profiles, such as "${missing}", are not on this machine; to read them, ${fix}`);
}

function includesIn(text: string): string {
  return (text.includes('include') && parseIni(text).sections.get('main')?.entries.get('include')?.value) || '';
}
