import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { holds, NET, newFleet, until } from '../../support/fleet.js';
import { newIdentity, openWatches } from '../../support/identities.js';
import { hosted, relayTo, tempFolder } from '../../support/index.js';

describe.concurrent('a kubeconfig from a Secret', () => {
  it('is refused, with the name of the field, if it names a program or a file', async () => {
    const fleet = await newFleet();
    const relay = await relayTo(hosted);
    const folder = tempFolder('refused');
    const [ran, file] = [join(folder, 'ran'), join(folder, 'token')];
    writeFileSync(file, hosted.tokens.tunebridge);
    const refused = {
      exec: { user: { exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: [ran] } } },
      'auth-provider': { user: { 'auth-provider': { name: 'gcp', config: { 'cmd-path': 'touch', 'cmd-args': ran } } } },
      tokenFile: { user: { tokenFile: file } },
      'token-file': { user: { 'token-file': file } },
      'client-certificate': { user: { 'client-certificate': file } },
      'client-key': { user: { 'client-key': file } },
      'certificate-authority': { cluster: { 'certificate-authority': file } },
    };
    fleet.run();
    await Promise.all(
      Object.entries(refused).map(async ([field, fields]) => {
        const name = field.toLowerCase();
        await fleet.register(name, { kubeconfig: hosted.kubeconfig({ ...fields, server: relay.url }) });
        const { problems } = await fleet.reaches(name, 'Unknown', 'KubeconfigRefused');
        expect(problems[0]?.message).toContain(`"${field}"`);
      }),
    );
    expect(existsSync(ran)).toBe(false);
    expect(relay.accepted).toBe(0);
  });

  it('is never quoted when it cannot be parsed', async () => {
    const fleet = await newFleet();
    await fleet.register('blue', { kubeconfig: `token: "${hosted.tokens.tunebridge}\n  - [` });
    fleet.run();
    const status = await fleet.reaches('blue', 'Unknown', 'KubeconfigRefused');
    await until(async () => (await fleet.sources.events()).length > 0);
    expect(JSON.stringify([status, await fleet.sources.events()])).not.toContain(hosted.tokens.tunebridge);
  });

  it('may hold a client certificate', async () => {
    const fleet = await newFleet();
    const { user } = await hosted.clientCertificate();
    await fleet.edit(1);
    fleet.run();
    await holds(await fleet.register('blue', { kubeconfig: hosted.kubeconfig({ user }) }), { [NET]: '1' });
  });

  it('moves requests and watches to the new credentials when it is rotated', async () => {
    const fleet = await newFleet();
    const target = await fleet.newTarget();
    const [old, fresh] = await Promise.all([
      newIdentity(hosted, target.namespace),
      newIdentity(hosted, target.namespace),
    ]);
    await fleet.register('blue', { target, kubeconfig: hosted.kubeconfig({ token: old.token }) });
    await fleet.edit(1);
    fleet.run();
    await holds(target, { [NET]: '1' });

    await fleet.register('blue', { target, kubeconfig: hosted.kubeconfig({ token: fresh.token }) });
    await until(async () => {
      expect(await openWatches(hosted, old.user)).toHaveLength(0);
      expect(await openWatches(hosted, fresh.user)).toHaveLength(1);
    });
    await fleet.edit(2);
    await until(async () => expect(await hosted.writes({ user: fresh.user })).toMatchObject([{ verb: 'update' }]));
    expect(await hosted.writes({ user: old.user })).toMatchObject([{ verb: 'create' }]);
  });

  it('makes the cluster Unknown once the server answers 401, until it is renewed', async () => {
    const fleet = await newFleet();
    const target = await fleet.newTarget();
    const identity = await newIdentity(hosted, target.namespace);
    await fleet.register('blue', { target, kubeconfig: hosted.kubeconfig({ token: identity.token }) });
    await fleet.edit(1);
    fleet.run();
    await fleet.reaches('blue', 'Synced');

    await identity.revoke();
    // The server remembers a good token for some seconds, and only a request shows that it has forgotten.
    let value = 1;
    await until(async () => {
      await fleet.edit(++value);
      expect(await fleet.status('blue')).toMatchObject({ state: 'Unknown', problems: [{ reason: 'Unauthorized' }] });
    });
    await fleet.register('blue', { target });
    await holds(target, { [NET]: String(value) });
    await fleet.reaches('blue', 'Synced');
  });
});
