// A program that reads swollen texts, under whatever cap on memory it was started with. It names each before it begins.
import { writeSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { runInNewContext } from 'node:vm';
import { type Swelling, swollen } from './mutations.js';
import { accepts, parsers } from './parsers.js';

export interface Job {
  readonly capMs: number;
  readonly cases: readonly (Swelling & { readonly parser: string })[];
}

const { capMs, cases }: Job = Object(await json(process.stdin));
for (const swelling of cases) {
  const parser = parsers[swelling.parser];
  if (parser === undefined) throw new Error(`there is no parser "${swelling.parser}"`);
  const name = JSON.stringify({ ...swelling, before: swelling.before.slice(-40), after: swelling.after.slice(0, 20) });
  const text = swollen(swelling);
  writeSync(1, `${name}\n`);
  try {
    // Unlike a timer, this can stop a regular expression.
    runInNewContext('read()', { read: () => accepts(parser, text) }, { timeout: capMs });
  } catch (error) {
    writeSync(2, `${name}: ${String(error).slice(0, 200)}\n`);
    process.exitCode = 1;
  }
}
