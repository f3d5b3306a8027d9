import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { DEPLOY, renderChart, type Values } from '../../../hack/lib/manifests.js';
import { kubeconfigSecret } from '../../../hack/lib/tuning.js';
import { Metrics } from '../../../src/controller/manager/metrics.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { Watchdog } from '../../../src/runtime/watchdog.js';
import {
  hosted,
  management,
  needProgram,
  runProcess,
  sourceConfigMap,
  tempFolder,
  uniqueNamespace,
} from '../../support/index.js';
import { deployFile, install, soon, startPod } from './release.js';

interface Rule {
  readonly alert: string;
  readonly expr: string;
  readonly annotations: { readonly description: string };
}

const rules: Rule[] = parse(deployFile('charts/tunebridge/alerts.yaml')).groups.flatMap((group: any) => group.rules);
const dashboard = JSON.parse(deployFile('monitoring/dashboard.json'));
const queries: string[] = dashboard.panels.flatMap((panel: any) => panel.targets.map((target: any) => target.expr));

/** Runs promtool in a folder that holds these documents. */
async function promtool(args: string[], files: Record<string, unknown> = {}): Promise<void> {
  const cwd = tempFolder('promtool');
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), JSON.stringify(content));
  expect(await runProcess(await needProgram('promtool'), args, { cwd })).toMatchObject({ code: 0 });
}

async function chartRules(values: Values): Promise<{ groups: { rules: Rule[] }[] }> {
  const all = { ...values, monitoring: { prometheusRule: true } };
  const manifests = await renderChart(await needProgram('helm'), all, { release: 'fleet', namespace: 'ops' });
  return manifests.find(({ kind }) => kind === 'PrometheusRule')?.spec;
}

/** Each metric in a query, with the labels that it must have. `job` and `instance` are added by Prometheus. */
function selectorsIn(query: string): { name: string; labels: string[] }[] {
  const grouped = [...query.matchAll(/by \((.*?)\)/g)].flatMap(([, names = '']) => names.split(', '));
  const bare = query.replace(/by \(.*?\)|\[.*?\]/g, '');
  return [...bare.matchAll(/\b([a-z]\w*)\b(?!\s*\()(?:\{(.*?)\})?/g)].flatMap(([, name = '', matchers = '']) => {
    const [job, ...rest] = matchers.split(', ');
    expect(job, `${name} must be limited to our job`).toMatch(/^job=/);
    const [, chosen, choices] = /(\w+)=~"(.*?)"/.exec(rest.join()) ?? [];
    const plain = rest.filter((one) => !one.includes('=~')).map((one) => one.replace(/!~.*/, '="'));
    const labels = [...plain, ...grouped.map((label) => `${label}="`)];
    return choices?.split('|').map((one) => ({ name, labels: [...labels, `${chosen}="${one}"`] })) ?? { name, labels };
  });
}

it('fires each alert when it should, and none for a healthy fleet', async () => {
  await promtool(['test', 'rules', join(DEPLOY, 'monitoring/alerts.test.yaml')]);
  const cases = parse(deployFile('monitoring/alerts.test.yaml')).tests.flatMap(
    (test: any) => test.alert_rule_test ?? [],
  );
  const fired = cases.filter((one: any) => one.exp_alerts).map((one: any) => one.alertname);
  expect(new Set(fired)).toEqual(new Set(rules.map(({ alert }) => alert)));
});

it("has the same rules in the chart, limited to the release's own series", async () => {
  const expected = rules.map((rule) => ({
    ...rule,
    expr: rule.expr.replaceAll('job="tunebridge"', 'job="fleet-tunebridge", namespace="ops"'),
  }));
  expect(await chartRules({})).toMatchObject({ groups: [{ rules: expected }] });
});

it.for([{ shards: 2 }, { shards: ['0', '1'].map((name) => ({ name, selector: `shard=${name}` })) }])(
  'alerts on a shard that has no pod while another runs (%#)',
  async ({ shards }) => {
    const firing =
      'ALERTS{alertname="TunebridgeDown",alertstate="firing",namespace="ops",severity="critical",shard="1"}';
    const test = {
      interval: '1m',
      input_series: [{ series: 'up{job="fleet-tunebridge",namespace="ops",shard="0"}', values: '1x10' }],
      promql_expr_test: [{ expr: 'ALERTS', eval_time: '10m', exp_samples: [{ labels: firing, value: 1 }] }],
    };
    await promtool(['test', 'rules', 'test.json'], {
      'rules.json': await chartRules({ shards }),
      'test.json': { rule_files: ['rules.json'], tests: [test] },
    });
  },
);

it('has only valid queries in the dashboard', async () => {
  const recorded = queries.map((query, n) => ({
    record: `query${n}`,
    expr: query.replaceAll('$__rate_interval', '5m'),
  }));
  await promtool(['check', 'rules', 'rules.json'], { 'rules.json': { groups: [{ name: 'all', rules: recorded }] } });
});

it('serves every metric and label that the alerts and the dashboard use', async () => {
  const namespace = await uniqueNamespace(management, hosted);
  await management.admin.create(kubeconfigSecret({ namespace, name: 'one', kubeconfig: hosted.kubeconfig() }));
  await management.admin.create(sourceConfigMap({ namespace, pool: 'typo', text: 'kind: [Tuned' }));
  const release = await install(management, { watchNamespace: namespace, targetNamespace: namespace });
  const pod = await startPod(management, release.deployments[0]);
  await management.admin.create(sourceConfigMap({ namespace }));

  const used = [...rules.map(({ expr }) => expr), ...queries].flatMap(selectorsIn).filter(({ name }) => name !== 'up');
  expect(used.length).toBeGreaterThan(queries.length);
  await soon(async () => {
    const lines = (await (await pod.get({ port: 'metrics', path: '/metrics' })).text()).split('\n');
    const isServed = ({ name, labels }: (typeof used)[number]) =>
      lines.some((line) => line.split(/[{ ]/)[0] === name && labels.every((label) => line.includes(label)));
    expect(used.filter((selector) => !isServed(selector))).toEqual([]);
  });
});

const quantileRules = rules.filter(({ expr }) => expr.includes('_bucket'));

/** The lines of a scrape, after one edit that took so long. */
async function scrapeAfter(seconds: number): Promise<string[]> {
  const metrics = new Metrics(new Watchdog(systemClock));
  metrics.arrived(seconds * 1000);
  return (
    await metrics.scrape({
      snapshots: [],
      fleetTunings: [],
      registered: 0,
      backlog: { claim: 0, connection: 0, nodes: 0 },
      managementIsHealthy: true,
      elections: [],
    })
  ).body.split('\n');
}

it.for(quantileRules)('has a bucket that ends at the threshold of $alert, and a later one', async (rule) => {
  const [, name, threshold] = /^histogram_quantile\(.*\b(\w+_bucket)\b.* > ([\d.]+)$/.exec(rule.expr) ?? [];
  const lines = (await scrapeAfter(0)).filter((line) => line.startsWith(`${name}{`));
  const edges = lines.map((line) => Number(/le="(.*?)"/.exec(line)?.[1])).filter(Number.isFinite);
  // A quantile is never above the last edge.
  expect(edges.slice(0, -1)).toContain(Number(threshold));
  expect(rule.annotations.description).toContain(`${threshold} s`);
});

it('calls edits slow above 30 s, and not below', async () => {
  const tests = [17, 30, 30.1, 600].map(async (seconds) => ({
    name: `${seconds} s`,
    interval: '1m',
    input_series: (await scrapeAfter(seconds))
      .filter((line) => line.startsWith('tunebridge_edit_arrival_seconds_bucket'))
      .map((line) => line.replace('{', '{job="tunebridge",').split(' '))
      .map(([series, count]) => ({ series, values: `0+${count}x20` })),
    promql_expr_test: [
      {
        expr: 'count(ALERTS{alertname="TunebridgeEditsSlow",alertstate="firing"})',
        eval_time: '20m',
        exp_samples: seconds > 30 ? [{ labels: '{}', value: 1 }] : [],
      },
    ],
  }));
  await promtool(['test', 'rules', 'test.json'], {
    'test.json': { rule_files: [join(DEPLOY, 'charts/tunebridge/alerts.yaml')], tests: await Promise.all(tests) },
  });
});
