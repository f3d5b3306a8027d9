import { BlockList, isIP } from 'node:net';
import { hostAndPort, isLoopback, parseProxyUrl } from './endpoint.js';

/** The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose for a server, as they do for kubectl. */
export function proxyFromEnv(server: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const text = read(variable).replace(/^socks5h:/, 'socks5:');
  const exemptions = read('NO_PROXY').toLowerCase().split(',');
  if (text === '' || isLoopback(server) || exemptions.some((entry) => covers(entry.trim(), server))) return undefined;
  return parseProxyUrl(text.includes('://') ? text : `http://${text}`, variable);
}

/** An entry is `*`, a CIDR, an address, a domain, or `.domain` for its subdomains alone. The last three may have a port. */
function covers(entry: string, server: URL): boolean {
  if (entry === '*') return true;
  const { host, port } = hostAndPort(server);
  const [, name = entry, onlyPort = port] = /^\[(.*)\](?::(\d+))?$/.exec(entry) ?? /^([^:]*):(\d+)$/.exec(entry) ?? [];
  if (name === '' || Number(onlyPort) !== port) return false;
  if (isIP(host) !== 0) return isInRange(host, name);
  return /^\*?\./.test(name) ? host.endsWith(name.replace(/^\*/, '')) : `.${host}`.endsWith(`.${name}`);
}

function isInRange(address: string, range: string): boolean {
  const [family, maxBits] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [network = '', bits = `${maxBits}`] = range.split('/');
  if (isIP(network) !== isIP(address) || !/^\d+$/.test(bits) || Number(bits) > maxBits) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}
