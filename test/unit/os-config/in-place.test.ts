import { expect, test } from 'vitest';
import {
  inPlaceChangesBetween,
  inPlaceSettingsOf,
  osVersionIn,
  outcomeOf,
} from '../../../src/agent/os-config/in-place.js';

const settings = (updates: object = {}, kubelet: object = {}) =>
  inPlaceSettingsOf({ operatingSystemVersion: '1592.4.0', kubelet: '1.33.1', ...updates }, kubelet);
const rotated = (name: string) => ({ credentialsRotation: { [name]: { lastInitiationTime: '2026-01-01T00:00:00Z' } } });

test.each([
  [
    { kubelet: 'v1.33.9-rc.1' },
    { maxPods: 1, systemReserved: { cpu: '1' }, evictionHard: { 'pid.available': '1' } },
    [],
  ],
  [{ operatingSystemVersion: '1592' }, { cpuManagerPolicy: 'none' }, []],
  [{ operatingSystemVersion: '1592.4.1' }, {}, ['operatingSystem']],
  [{ kubelet: '1.34.0' }, {}, ['kubeletVersion']],
  [{}, { evictionHard: { 'memory.available': '1Gi' } }, ['kubeletResources']],
  [{}, { kubeReserved: { 'ephemeral-storage': '1Gi' } }, ['kubeletResources']],
  [{}, { cpuManagerPolicy: 'static' }, ['cpuManagerPolicy']],
  [rotated('certificateAuthorities'), {}, ['certificateAuthorities']],
  [rotated('serviceAccountKey'), {}, ['serviceAccountKey']],
])('%j with the kubelet config %j needs a drain for %j', (updates, kubelet, changes) => {
  const running = osVersionIn('NAME=x86\nPRETTY_NAME="Garden Linux 1592.4"\n');
  for (const version of [running, undefined]) {
    expect(inPlaceChangesBetween(settings(), settings(updates, kubelet), version)).toEqual(changes);
  }
});

test('an update fails if the restarted kubelet is not Ready within five minutes', () => {
  const resultOf = (status: string, beatSeconds: number, nowSeconds: number) => {
    const ready = { type: 'Ready', status, lastHeartbeatTime: new Date(beatSeconds * 1000).toISOString() };
    const node = { isDrained: true, isVouchedFor: false, ready };
    return outcomeOf({ changes: [], kubeletRestartedAt: 100 }, { node, wanted: '', nowSeconds }).result;
  };
  expect([resultOf('True', 99, 399), resultOf('False', 101, 399)]).toEqual(['pending', 'pending']);
  expect([resultOf('True', 99, 400), resultOf('True', 500, 501)]).toEqual(['failed', 'successful']);
});
