import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../../api/duration.js';
import { isLabelKey, parseSelector, type Selector } from '../../api/selector.js';
import { isLabelValue, isNamespaceName } from '../../api/syntax.js';
import type { BindAddress } from '../../runtime/listeners.js';

export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function selector(text: string): Selector {
  const parsed = parseSelector(text);
  if (parsed !== undefined) return parsed;
  throw new InvalidArgumentError('Write a label selector, such as "env=prod,shard in (a,b),!legacy".');
}

export function labelKey(text: string): string {
  if (isLabelKey(text)) return text;
  throw new InvalidArgumentError("Write a label's key, such as example.com/pool.");
}

export function bindAddress(text: string): BindAddress | false {
  if (text === '0') return false;
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port !== undefined && Number(port) < 65_536)
    return { host: bracketed ?? (plain || undefined), port: Number(port) };
  throw new InvalidArgumentError('Write host:port or :port, or 0 for none.');
}

export function duration(text: string): number {
  const parsed = parseDuration(text);
  if (parsed === undefined) throw new InvalidArgumentError('Write a duration with its unit, such as 30s or 1m30s.');
  return parsed;
}

export function namespaceName(text: string): string {
  if (isNamespaceName(text)) return text;
  throw new InvalidArgumentError('A namespace is up to 63 lower-case letters, digits and "-".');
}

export function poolName(text: string): string {
  if (isLabelValue(text)) return text;
  throw new InvalidArgumentError('A pool\'s name is up to 63 letters, digits, "-", "_" and ".".');
}

export function clusterName(text: string): string {
  if (isLabelValue(text)) return text;
  throw new InvalidArgumentError('A cluster\'s name is up to 63 letters, digits, "-", "_" and ".".');
}

export function objectName(kind: string): (text: string) => string {
  return (text) => {
    if (/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(text)) return text;
    throw new InvalidArgumentError(`A ${kind}'s name is up to 253 lower-case letters, digits, "-" and ".".`);
  };
}

export function positiveDuration(text: string): number {
  const parsed = duration(text);
  if (parsed > 0) return parsed;
  throw new InvalidArgumentError('Write a duration above zero, such as 30s.');
}
