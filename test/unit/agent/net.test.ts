import { renameSync } from 'node:fs';
import chunk from 'lodash/chunk.js';
import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { parseEthtool } from '../../../src/agent/backends/ethtool-output.js';
import { HostPrograms } from '../../../src/host/programs.js';
import { HostRoot } from '../../../src/host/root.js';
import { builtInPlugins } from '../../../src/tuned/plugins/registry.js';
import { checkSetting } from '../../../src/validate/settings.js';
import { startAgent } from './rig.js';

/** By ethtool's flag. `{name=value}` is a parameter and what it holds at first. */
const screens: Record<string, string> = {
  '-k': `Features for eth0:
tcp-segmentation-offload: on
\ttx-tcp-segmentation: {tx-tcp-segmentation=on}
\ttx-tcp-ecn-segmentation: off [fixed]
\ttx-tcp-mangleid-segmentation: {tx-tcp-mangleid-segmentation=off}
generic-receive-offload: {gro=on}
large-receive-offload: off [fixed]`,
  '-g': 'Pre-set maximums:\nRX:\t4096\nRX Mini:\tn/a\nTX:\t4096\nCurrent hardware settings:\nRX:\t{rx=256}\nRX Mini:\tn/a\nTX:\t{tx=256}',
  '-l': 'Pre-set maximums:\nRX:\tn/a\nCombined:\t8\nCurrent hardware settings:\nRX:\tn/a\nCombined:\t{combined=8}',
  '-c': 'Adaptive RX: {adaptive-rx=on}  TX: n/a\nrx-usecs:\t{rx-usecs=3}\nrx-frames:\tn/a',
  '-s': 'Settings for eth0:\n\tSupports Wake-on: pumbg\n\tWake-on: {wol=d}',
};

/** Cards that round a ring up to a multiple of 8, refuse a count of 1, and have no pause frames. */
class Cards extends HostPrograms {
  readonly calls: string[] = [];
  isDetached = false;
  readonly #values = new Map<string, string>();

  override async runOwn(_: string, args: readonly string[]): Promise<string> {
    if (this.isDetached) throw new Error('netlink error: No such device');
    this.calls.push(args.join(' '));
    const [flag = '', device, ...words] = args.length === 1 ? ['-s', ...args] : args;
    const keyOf = (name = '') => `${flag.toLowerCase()} ${device} ${name}`;
    const screen = screens[flag.toLowerCase()];
    if (screen === undefined) throw new Error('netlink error: Operation not supported');
    if (flag === '-L' && words.includes('1')) throw new Error('netlink error: Operation not supported');
    if (flag === '-G' && words.includes('1')) throw new Error('netlink error: Invalid argument');
    for (const [at, word] of words.entries())
      if (at % 2) this.#values.set(keyOf(words[at - 1]), flag === '-G' ? `${Math.ceil(Number(word) / 8) * 8}` : word);
    return screen.replace(/\{(.+?)=(.+?)\}/g, (_all, name, first) => this.#values.get(keyOf(name)) ?? first);
  }

  rename(from: string, to: string): void {
    for (const [key, value] of Array.from(this.#values).filter(([one]) => one.includes(` ${from} `))) {
      this.#values.delete(key);
      this.#values.set(key.replace(from, to), value);
    }
  }

  changes(): string[] {
    return this.calls.splice(0).filter((call) => call.split(' ').length > 2);
  }
}

function plug(host: ScratchHost, path: string, index: number, mtu = 1500): void {
  for (const [file, value] of Object.entries({ mtu, tx_queue_len: 1000, ifindex: index }))
    host.write(`/sys/devices/${path}/${file}`, value);
  host.link(`/sys/class/net/${path.split('/')[2]}`, `/sys/devices/${path}`);
}

async function node() {
  const host = new ScratchHost({ '/sys/class/net/bonding_masters': '' });
  plug(host, 'pci0/net/eth0', 2);
  plug(host, 'virtual/net/veth1', 3);
  const cards = new Cards(new HostRoot(host.root), ['false']);
  return { host, cards, ...(await startAgent(host, { programs: cards })) };
}

test.for([
  ['ring=rx: 1024; tx 512, rx-mini 8', '-G eth0 rx 1024 tx 512', '-G eth0 rx 256 tx 256'],
  ['features=tx-scatter-gather off gro off', '-K eth0 gro off', '-K eth0 gro on'],
  ['features=rx-gro off lro off', '-K eth0 gro off', '-K eth0 gro on'],
  ['features=tso off', '-K eth0 tx-tcp-segmentation off', '-K eth0 tx-tcp-segmentation on'],
  ['channels=combined 2', '-L eth0 combined 2', '-L eth0 combined 8'],
  ['channels=rx 2 tx 4', '-L eth0 combined 4', '-L eth0 combined 8'],
  ['coalesce=rx-usecs 8', '-C eth0 rx-usecs 8', '-C eth0 rx-usecs 3'],
  ['wake_on_lan=b0gu', '-s eth0 wol ug', '-s eth0 wol d'],
])('%s is one change, one look in an idle pass, and one change back', async ([line, change, restore]) => {
  const { cards, tune } = await node();
  expect([(await tune(`[net]\n${line}`)).diagnostics, cards.changes()]).toEqual([[], [change]]);
  await tune(`[net]\n${line}`);
  expect(cards.calls.splice(0)).toHaveLength(1);
  expect([(await tune(undefined)).diagnostics, cards.changes()]).toEqual([[], [restore]]);
});

test.for([
  ['pause=rx off', []],
  ['nf_conntrack_hashsize=131072', []],
  ['devices=v*\nring=rx 512', []],
  ['channels=combined 16', [expect.stringContaining('at most "8"')]],
  ['wake_on_lan=a', [expect.stringContaining('at most "pumbg"')]],
] as const)('%j asks for what the node lacks, which is no error', async ([lines, warned]) => {
  const { cards, tune } = await node();
  const { errors, warnings, settings } = await tune(`[net]\n${lines}`);
  expect([errors, warnings, cards.changes(), settings[0]?.state]).toEqual([[], warned, [], 'skipped']);
});

test.for([
  ['features=tso off', '-K eth0 tx-tcp-segmentation on'],
  ['channels=rx 2', '-L eth0 combined 8'],
])(
  '%s keeps its original while the card is detached, which is no fault before it is tuned',
  async ([line, restore]) => {
    const { cards, tune } = await node();
    const errorsWhile = async (isDetached: boolean, text?: string) => {
      cards.isDetached = isDetached;
      return (await tune(text)).errors.length;
    };
    const text = `[net]\n${line}`;
    expect([await errorsWhile(true, text), await errorsWhile(false, text), await errorsWhile(true, text)]).toEqual([
      0, 0, 1,
    ]);
    await errorsWhile(true);
    await errorsWhile(false);
    expect(cards.changes().slice(1)).toEqual([restore]);
  },
);

test.for([
  ['channels=rx 2', 'channels=rx 22', 'at most "8"'],
  ['features=generic-receive-offload off', 'features=generic-recieve-offload off', '"generic-receive-offload"?'],
])('an edit from %s to %s leaves the card alone', async ([before, after, words = '']) => {
  const { cards, tune } = await node();
  await tune(`[net]\n${before}`);
  cards.changes();
  const { diagnostics } = await tune(`[net]\n${after}`);
  expect([diagnostics, cards.changes()]).toMatchObject([[{ message: expect.stringContaining(words) }], []]);
});

test('a count that adapting has replaced comes back with its switch', async () => {
  const { cards, tune } = await node();
  await cards.runOwn('ethtool', ['-C', 'eth0', 'adaptive-rx', 'off', 'rx-usecs', '64']);
  await tune('[net]\ncoalesce=adaptive-rx on');
  await cards.runOwn('ethtool', ['-C', 'eth0', 'rx-usecs', '8']);
  await tune(undefined);
  expect(cards.changes().slice(-2)).toEqual(['-C eth0 adaptive-rx off', '-C eth0 rx-usecs 64']);
});

test('a ring that the card rounds does not reset it at every pass', async () => {
  const { cards, tune } = await node();
  for (let pass = 0; pass < 3; pass++) expect((await tune('[net]\nring=rx 1001 tx 1001')).errors).toEqual([]);
  expect(cards.changes()).toEqual(['-G eth0 rx 1001 tx 1001', '-G eth0 rx 1001', '-G eth0 tx 1001']);
});

test('a parameter that the driver shows and cannot change is a note, and is tried once', async () => {
  const { cards, tune } = await node();
  expect((await tune('[net]\nchannels=combined 1')).diagnostics).toEqual([]);
  const { diagnostics, settings } = await tune('[net]\nchannels=combined 1');
  expect([diagnostics, settings[0]?.state, cards.changes().length]).toEqual([[], 'skipped', 1]);
});

test('a value that the card refuses holds up no other', async () => {
  const { cards, tune } = await node();
  expect((await tune('[net]\nring=rx 1 tx 512')).errors).toEqual([expect.stringMatching(/rx of eth0.*Invalid/)]);
  expect(cards.changes()).toContain('-G eth0 tx 512');
});

test("a card's files are written and restored, and a pod's veth is left alone", async () => {
  const { host, tune } = await node();
  const files = () => ['eth0/mtu', 'eth0/tx_queue_len', 'veth1/mtu'].map((file) => read(file));
  const read = (file: string) => new HostRoot(host.root).readFact(`/sys/class/net/${file}`);
  await tune('[net]\nmtu=9000\ntxqueuelen=5000\ndynamic=false');
  expect(files()).toEqual(['9000', '5000', '1500']);
  await tune(undefined);
  expect(files()).toEqual(['1500', '1000', '1500']);
  await tune('[net]\nmtu=>1400\ntxqueuelen=>2000');
  expect(files()).toEqual(['1500', '2000', '1500']);
});

type Values = Record<string, string>;

/** A node whose one card holds `first`. `drive` gives what the card makes of a change. */
async function nodeWith(first: Values, print: (held: Values) => string, drive = (next: Values, _held: Values) => next) {
  const { host, cards, ...agent } = await node();
  const card = { held: first };
  cards.runOwn = async (_, args) => {
    cards.calls.push(args.join(' '));
    if (args.length > 2) card.held = drive({ ...card.held, ...Object.fromEntries(chunk(args.slice(2), 2)) }, card.held);
    return print(card.held);
  };
  return { host, cards, card, ...agent };
}

describe('coalescing', () => {
  const first = { 'adaptive-rx': 'on', 'rx-usecs': '50', 'rx-frames': '64' };
  const print = (held: Values) =>
    `Adaptive RX: ${held['adaptive-rx']}  TX: n/a\nrx-usecs: ${held['rx-usecs']}\nrx-frames: ${held['rx-frames']}`;
  const drivers = {
    mlx5: (next: Values, held: Values) =>
      next['adaptive-rx'] === held['adaptive-rx'] ? next : { ...next, 'rx-usecs': '8' },
    ice(next: Values, held: Values) {
      if (next['adaptive-rx'] === 'on' && next['rx-usecs'] !== held['rx-usecs']) throw new Error('Invalid argument');
      return next;
    },
  };

  test.for([
    ['mlx5', 'adaptive-rx off rx-usecs 0', '0'],
    ['mlx5', 'adaptive-rx off rx-usecs 10', '10'],
    ['mlx5', 'rx-usecs 10 adaptive-rx off', '10'],
    ['ice', 'adaptive-rx off rx-usecs 8', '8'],
    ['ice', 'rx-usecs 8 adaptive-rx off', '8'],
  ] as const)('on %s, %j holds and is restored', async ([driver, value, usecs]) => {
    const { cards, card, tune } = await nodeWith(first, print, drivers[driver]);
    for (const changes of [['-C eth0 adaptive-rx off', `-C eth0 rx-usecs ${usecs}`], []]) {
      const { diagnostics } = await tune(`[net]\ncoalesce=${value}`);
      expect([diagnostics, card.held['rx-usecs'], cards.changes()]).toEqual([[], usecs, changes]);
    }
    expect([(await tune(undefined)).diagnostics, card.held]).toEqual([[], first]);
  });

  test('a count that is lost only in company is sent alone', async () => {
    const { card, tune } = await nodeWith(first, print, (next, held) =>
      next['rx-frames'] === held['rx-frames'] ? next : { ...next, 'rx-usecs': '8' },
    );
    const { diagnostics } = await tune('[net]\ncoalesce=rx-usecs 10 rx-frames 1');
    expect([diagnostics, card.held['rx-usecs']]).toEqual([[], '10']);
  });

  test('two counts that undo each other leave the card alone after one pass, with the same error', async () => {
    const { cards, tune } = await nodeWith(first, print, (next, held) => {
      const both = next[next['rx-frames'] === held['rx-frames'] ? 'rx-usecs' : 'rx-frames'] ?? '';
      return { ...next, 'rx-usecs': both, 'rx-frames': both };
    });
    const pass = async () => [(await tune('[net]\ncoalesce=rx-usecs 100 rx-frames 7')).errors, cards.changes()];
    const [errors] = await pass();
    expect([errors?.length, await pass(), await pass()]).toEqual([1, [errors, []], [errors, []]]);
  });

  test('a count that the card ignores is neither sent nor logged again, until the card changes', async () => {
    const { cards, card, tune, writes } = await nodeWith(first, print, (next) =>
      next['adaptive-rx'] === 'on' ? first : next,
    );
    await tune('[net]\ncoalesce=rx-usecs 0');
    expect([cards.changes().length, writes().length]).toEqual([1, 1]);
    const { errors } = await tune('[net]\ncoalesce=rx-usecs 0');
    expect([errors, cards.changes(), writes()]).toEqual([[expect.stringContaining('kept another')], [], []]);
    expect([(await tune('[net]\ncoalesce=adaptive-rx off rx-usecs 0')).errors, card.held['rx-usecs']]).toEqual([
      [],
      '0',
    ]);
  });

  test('is tried again after the card was out of reach', async () => {
    const faults = [new Error('netlink error: No such device')];
    const { card, tune } = await nodeWith(first, print, (next) => {
      if (faults.length > 0) throw faults.pop();
      return next;
    });
    await tune('[net]\ncoalesce=rx-usecs 0');
    expect([(await tune('[net]\ncoalesce=rx-usecs 0')).diagnostics, card.held['rx-usecs']]).toEqual([[], '0']);
  });
});

test('what a card does not support is tried on the next card of its name', async () => {
  const { host, cards, tune } = await node();
  await tune('[net]\nchannels=combined 1');
  host.remove('/sys/class/net/eth0');
  plug(host, 'pci1/net/eth0', 4);
  await tune('[net]\nchannels=combined 1');
  expect(cards.changes()).toEqual(Array(2).fill('-L eth0 combined 1'));
});

describe('a feature that waits for another', () => {
  const first = { tx: 'on', tso: 'on' };
  const print = ({ tx, tso }: Values) =>
    `tx-checksumming: ${tx}\ntcp-segmentation-offload: ${tx === 'off' && tso === 'on' ? 'off [requested on]' : tso}`;

  test.for([
    ['tx off', 'tx off tso off', 'tso off'],
    ['tso off', 'tx off tso off', 'tx off'],
  ])('is restored to what was requested, after %j, %j and %j', async (values) => {
    const { card, tune } = await nodeWith(first, print);
    for (const value of values) expect((await tune(`[net]\nfeatures=${value}`)).diagnostics).toEqual([]);
    expect([(await tune(undefined)).diagnostics, card.held]).toEqual([[], first]);
  });

  test('is not in effect for being requested', async () => {
    const { card, tune } = await nodeWith(first, print);
    await tune('[net]\nfeatures=tx off');
    expect((await tune('[net]\nfeatures=tx off tso on')).errors).toEqual([expect.stringContaining('requested on')]);
    expect([(await tune(undefined)).diagnostics, card.held]).toEqual([[], first]);
  });
});

describe('a card that was tuned as eth0', () => {
  const profile = '[net]\nmtu=9000\nring=rx 1024';
  const placeOf = (name: string) => (name === 'pod' ? '/sys/pod' : `/sys/devices/pci0/net/${name}`);

  async function tunedCard(text = profile) {
    const { host, cards, tune } = await node();
    host.write('net.ipv4.conf.eth0.rp_filter', 1);
    await tune(text);
    cards.changes();
    /** The name `pod` stands for another network namespace. */
    const move = (from: string, to: string) => {
      if (from !== 'pod') host.remove(`/sys/class/net/${from}`);
      renameSync(host.path(placeOf(from)), host.path(placeOf(to)));
      renameSync(host.path(`net.ipv4.conf.${from}`), host.path(`net.ipv4.conf.${to}`));
      if (to !== 'pod') host.link(`/sys/class/net/${to}`, placeOf(to));
      cards.rename(from, to);
    };
    const byNewAgent = async (next?: string) => (await startAgent(host, { programs: cards })).tune(next);
    return { host, cards, tune, move, byNewAgent, mtuOf: (name: string) => host.read(`${placeOf(name)}/mtu`) };
  }

  test('keeps its originals under a new name, though another card takes the old one', async () => {
    const { host, cards, tune, move, byNewAgent, mtuOf } = await tunedCard();
    move('eth0', 'ens3');
    plug(host, 'pci1/net/eth0', 4, 1400);
    expect([(await tune(profile)).diagnostics, cards.changes()]).toEqual([[], ['-G eth0 rx 1024']]);
    expect((await byNewAgent()).diagnostics).toEqual([]);
    expect(cards.changes().toSorted()).toEqual(['-G ens3 rx 256', '-G eth0 rx 256']);
    expect([mtuOf('ens3'), host.read('/sys/devices/pci1/net/eth0/mtu')]).toEqual(['1500', '1400']);
  });

  test('is restored once its new name leaves the profile, its sysctls too', async () => {
    const text = `${profile}\ndevices=eth*\n[sysctl]\nnet.ipv4.conf.eth0.rp_filter=2`;
    const { host, cards, move, byNewAgent, mtuOf } = await tunedCard(text);
    move('eth0', 'ens3');
    await byNewAgent(text);
    expect([cards.changes(), mtuOf('ens3')]).toEqual([['-G ens3 rx 256'], '1500']);
    expect(host.read('net.ipv4.conf.ens3.rp_filter')).toBe('1');
  });

  test('is restored when a pod gives it back, though the profile has gone meanwhile', async () => {
    const { cards, tune, move, byNewAgent, mtuOf } = await tunedCard();
    move('eth0', 'pod');
    expect([(await tune(profile)).diagnostics, (await tune(undefined)).diagnostics]).toEqual([[], []]);
    move('pod', 'eth0');
    await byNewAgent();
    expect([cards.changes(), mtuOf('eth0')]).toEqual([['-G eth0 rx 256'], '1500']);
  });

  test('is a new card once its driver is bound anew', async () => {
    const { host, tune, mtuOf } = await tunedCard();
    host.remove('/sys/class/net/eth0');
    plug(host, 'pci0/net/eth0', 9, 1400);
    expect((await tune(profile)).diagnostics).toEqual([]);
    await tune(undefined);
    expect(mtuOf('eth0')).toBe('1400');
  });
});

test("ethtool's printed names become those that it takes", () => {
  const names = (...args: Parameters<typeof parseEthtool>) => [...parseEthtool(...args).keys()].join(' ');
  expect(names('coalesce', 'Adaptive RX: on  TX: off\nrx-frame-low: 0\nCQE mode RX: on  TX: n/a')).toBe(
    'adaptive-rx adaptive-tx rx-frames-low cqe-mode-rx',
  );
  expect(names('pause', 'Pause parameters for eth0:\nAutonegotiate:\ton\nRX:\t\ton')).toBe('autoneg rx');
  expect(names('wake_on_lan', '\tSupports Wake-on: d\n\tWake-on: d')).toBe('');
});

test.for([
  ['nf_conntrack_hashsize', 'abc', 'whole number'],
  ['nf_conntrack_hashsize', '64', 'drops new connections'],
  ['nf_conntrack_hashsize', '100000000', 'memory'],
  ['ring', 'rx', 'pairs'],
  ['ring', 'rx many', 'after "rx"'],
  ['channels', 'combind 4', '"combined"'],
  ['features', '--help on', 'ethtool -k'],
  ['features', 'gor off', 'did you mean "gro"'],
  ['features', 'TSO off', 'did you mean "tso"'],
  ['mtu', '<576', 'IPv6'],
  ['nf_conntrack_hashsize', '>100000000', 'memory'],
  ['features', 'gro false', 'on, off'],
  ['features', 'rx-lro:on', 'pods lose traffic'],
  ['features', 'loopback on', 'cuts the node off'],
  ['wake_on_lan', 'yes', 'letters'],
  ['mtu', '576', 'IPv6'],
  ['mtu', '9000', 'cuts the node off'],
  ['txqueuelen', '0', 'drops'],
] as const)('validate says of %s=%s: %s', ([key, value, said]) => {
  expect(checkSetting('net', key, value, builtInPlugins)).toMatchObject([{ message: expect.stringContaining(said) }]);
});

test.for([
  ['veth*', 1],
  ['!veth*', 0],
] as const)('devices=%s, which is no card, gets %i warning', async ([rule, count]) => {
  const { warnings } = await (await startAgent(new ScratchHost())).tune(`[net]\ndevices=${rule}\ntxqueuelen=2000`);
  expect(warnings.filter((one) => one.includes('matches no device'))).toHaveLength(count);
});
