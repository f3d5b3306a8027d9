import type { Registry } from 'prom-client';
import { parse } from 'yaml';
import { Metrics } from '../../src/controller/manager/metrics.js';
import { GateMetrics } from '../../src/gate/metrics.js';
import { systemClock } from '../../src/runtime/clock.js';
import { Watchdog } from '../../src/runtime/watchdog.js';
import { code, codeList, prose, type ReferencePage, table } from './page.js';
import { sourceFile } from './sources.js';

interface Alert {
  readonly alert: string;
  readonly expr: string;
  readonly for?: string;
  readonly labels: { readonly severity: string };
  readonly annotations: { readonly summary: string; readonly description: string };
}

/** A label's values are those that an idle process already reports. */
async function metricsTable(registry: Registry): Promise<string> {
  const own = (await registry.getMetricsAsJSON()).filter(({ name }) => !/^(process|nodejs)_/.test(name));
  const rows = own.map(({ name, type, help, values }) => {
    const labelNames: string[] = Reflect.get(registry.getSingleMetric(name) ?? {}, 'labelNames');
    const labels = labelNames.map((label) => {
      const known = [...new Set(values.flatMap((sample) => sample.labels[label]?.toString() ?? []))];
      return known.length > 1 ? `${code(label)} (${codeList(known)})` : code(label);
    });
    return [code(name), String(type), labels.join(', '), prose(help)];
  });
  return table(['Metric', 'Type', 'Labels', 'Meaning'], rows);
}

function alertsOf(chart: string): string[] {
  const path = `deploy/charts/${chart}/alerts.yaml`;
  const groups: { rules: Alert[] }[] = parse(sourceFile(path).text).groups;
  const text = (template: string): string => prose(template.replace(/\{\{ \$(?:labels\.)?(\w+).*?\}\}/g, '`<$1>`'));
  const rows = groups
    .flatMap(({ rules }) => rules)
    .map(({ alert, for: lasting, labels, annotations: { summary, description } }) => [
      code(alert),
      labels.severity,
      lasting ?? '',
      `${text(summary)} ${text(description)}`,
    ]);
  return [
    `The expressions are in [\`alerts.yaml\`](../../${path}).`,
    table(['Alert', 'Severity', 'After', 'Meaning'], rows),
  ];
}

export async function metricsPage(): Promise<ReferencePage> {
  const controller = new Metrics(new Watchdog(systemClock)).registryAt({
    snapshots: [],
    fleetTunings: [],
    registered: 0,
    backlog: { claim: 0, connection: 0, nodes: 0 },
    managementIsHealthy: true,
    elections: [],
  });
  const gate = new GateMetrics().registryAt({ podCount: 0, holds: [], seesAll: true });
  return {
    name: 'metrics',
    title: 'Metrics and alerts',
    summary: 'What the controller and the gate report to Prometheus, and the alerts that the charts ship.',
    body: [
      "Both also serve prom-client's metrics for the process. The agent and the webhook serve none. Names that start with `controller_runtime_` or `workqueue_` mean what they do in controller-runtime.",
      "## The controller's metrics",
      await metricsTable(controller),
      "## The controller's alerts",
      ...alertsOf('tunebridge'),
      "## The gate's metrics",
      await metricsTable(gate),
      "## The gate's alerts",
      ...alertsOf('tunebridge-hosted'),
    ],
  };
}
