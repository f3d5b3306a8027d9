import { MAIN } from '../../hack/lib/tunebridge.js';
import { sourceConfigMap, tunedText } from '../../hack/lib/tuning.js';
import { Service } from './service.js';
import { KEYS, NAMESPACE, ORIGINALS, type World } from './world.js';

/** Edits as an admin does. Values only rise, so that a node's value shows how far it has come. */
export class Editor {
  /** What every node must hold in the end. */
  readonly wanted: Record<string, string | undefined> = { ...ORIGINALS };
  readonly commands: Service;
  readonly #world: World;
  #edits = 0;

  constructor(world: World) {
    this.#world = world;
    const flags = ['--kubeconfig', world.management.kubeconfigFile(), '-n', NAMESPACE];
    this.commands = new Service('sysctls set', (...pairs) => [
      process.execPath,
      [MAIN, 'sysctls', 'set', ...flags, ...pairs],
    ]);
  }

  async editSource(): Promise<void> {
    await this.#putSource(tunedText({ value: this.#raise(KEYS.source, 4096) }));
  }

  /** If either got through, the key would be lost. */
  async makeTypo(inSyntax: boolean): Promise<void> {
    const text = tunedText({ value: ORIGINALS[KEYS.source] });
    await this.#putSource(inSyntax ? `${text}  - [` : text.replace('recommend:', 'recomend:'));
  }

  /** Each would untune every cluster. */
  readonly slips: Readonly<Record<string, () => Promise<unknown>>> = {
    'empty the source': () => this.#putSource(''),
    'delete the source': async () => {
      await this.editSource();
      await this.#world.management.admin.delete('ConfigMap', `${NAMESPACE}/tuned-workers`);
    },
    'misspell the pool': () => this.#putSource(tunedText({ name: 'astray' }), 'wrokers'),
    'clear the scope': () => this.commands.runOnce(`${KEYS.scope}=`, `${KEYS.passing}=`),
    'misspell the selector': () => this.editFleetTuning({ matchLabels: { tier: 'glod' } }),
  };

  async editScope(hasPassingKey: boolean): Promise<void> {
    this.wanted[KEYS.passing] = hasPassingKey ? '10' : ORIGINALS[KEYS.passing];
    const steady = `${KEYS.scope}=${this.#raise(KEYS.scope, 262_144)}`;
    await this.commands.runOnce(steady, `${KEYS.passing}=${hasPassingKey ? '10' : ''}`);
  }

  async editFleetTuning(clusterSelector?: object): Promise<void> {
    await this.#world.management.admin.apply({
      apiVersion: 'tunebridge.dev/v1alpha1',
      kind: 'FleetTuning',
      metadata: { name: 'baseline' },
      spec: { clusterSelector, sysctls: { [KEYS.fleet]: this.#raise(KEYS.fleet, 1_000_000) }, rollout: { soak: '1s' } },
    });
  }

  #raise(key: string, base: number): string {
    const value = String(base + ++this.#edits);
    this.wanted[key] = value;
    return value;
  }

  async #putSource(text: string, pool = 'workers'): Promise<void> {
    await this.#world.management.admin.apply(
      sourceConfigMap({ namespace: NAMESPACE, name: 'tuned-workers', pool, text }),
    );
  }
}
