import { type Sandbox, startSandbox } from '../../../hack/lib/systemd-sandbox.js';
import { defer, eventually, needProgram, uniqueName, withNodes } from '../../support/index.js';
import { hexOf } from '../../support/os-config.js';
import { currentScope } from '../../support/scope.js';

/** A real systemd for the calling test. Without root the test is skipped; under CI=true, it fails. */
export async function needSandbox(): Promise<Sandbox> {
  const systemd = await needProgram('systemd');
  if (process.getuid?.() !== 0) {
    if (process.env.CI === 'true') throw new Error('the systemd sandbox needs root');
    console.warn('Skipped: the systemd sandbox needs root.');
    currentScope().test?.skip('needs root');
  }
  const sandbox = await startSandbox(systemd);
  defer(() => sandbox.stop());
  return sandbox;
}

/** A Node and a config Secret of one new name. Neither exists until it is asked for. */
export class Objects {
  readonly name = uniqueName('node');

  async createNode(metadata: object = {}): Promise<void> {
    await withNodes.admin.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: this.name, ...metadata } });
    defer(() => withNodes.admin.delete('Node', this.name));
  }

  async publish(text: string | Buffer, checksum = hexOf(text), more: object = {}): Promise<void> {
    const metadata = {
      namespace: 'kube-system',
      name: this.name,
      annotations: { 'checksum/data-script': checksum, ...more },
    };
    const data = { 'osc.yaml': Buffer.from(text).toString('base64') };
    await withNodes.admin.apply({ apiVersion: 'v1', kind: 'Secret', metadata, data });
  }

  async checksum(): Promise<string | undefined> {
    return (await withNodes.admin.get('Node', this.name)).metadata.annotations?.['checksum/cloud-config-data'];
  }

  async applied(text: string | Buffer): Promise<void> {
    await eventually(async () => (await this.checksum()) === hexOf(text));
  }

  /** Each as `type reason: message`. */
  async events(): Promise<string[]> {
    const events = await withNodes.admin.list('Event', 'default', {
      fieldSelector: `involvedObject.name=${this.name}`,
    });
    return events.map(({ type, reason, message }) => `${type} ${reason}: ${message}`);
  }

  async told(pattern: RegExp): Promise<void> {
    await eventually(async () => {
      const events = await this.events();
      if (!events.some((event) => pattern.test(event))) throw new Error(`no ${pattern} in:\n${events.join('\n')}`);
    });
  }
}
