import { writeFileSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { launch } from '../../hack/lib/launch.js';
import { tempFolder } from '../../hack/lib/owned.js';
import { LOOPBACK, onFreePort } from '../../hack/lib/ports.js';
import { listen } from './fake-server.js';
import { until } from './fleet.js';
import { needProgram } from './processes.js';
import { defer } from './scope.js';

export interface Prometheus {
  readonly url: string;
  /** Gives series new values, and waits until it has them. */
  expose(lines: readonly string[]): Promise<void>;
}

/** A real Prometheus on loopback, until the test ends. */
export async function startPrometheus(): Promise<Prometheus> {
  const program = await needProgram('prometheus');
  let [text, edition] = ['', 0];
  const target = await listen(
    http.createServer((_, response) =>
      response.writeHead(200, { 'content-type': 'text/plain; version=0.0.4' }).end(text),
    ),
  );
  const folder = tempFolder('prometheus');
  const scrape = {
    job_name: 'test',
    scrape_interval: '500ms',
    static_configs: [{ targets: [`${LOOPBACK}:${target.port}`] }],
  };
  writeFileSync(join(folder, 'config.yaml'), JSON.stringify({ scrape_configs: [scrape] }));
  const url = await onFreePort(async (port) => {
    const address = `${LOOPBACK}:${port}`;
    const args = [
      `--config.file=${folder}/config.yaml`,
      `--storage.tsdb.path=${folder}/data`,
      `--web.listen-address=${address}`,
    ];
    const child = await launch(program, args, async () => (await fetch(`http://${address}/-/ready`)).ok);
    defer(() => child.kill());
    return `http://${address}`;
  });
  return {
    url,
    async expose(lines) {
      // A sample with its own time does not go stale when a scrape is late.
      text = [...lines, `edition ${++edition}`].map((line) => `${line} ${Date.now()}\n`).join('');
      await until(async () =>
        (await (await fetch(`${url}/api/v1/query?query=edition==${edition}`)).text()).includes('"value"'),
      );
    },
  };
}
