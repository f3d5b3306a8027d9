import { shortDigest } from './content.js';

/** A valid object name. A text that cannot end one as it is gets a hash, so that two texts never share a name. */
export function objectNameFor(prefix: string, text: string): string {
  const name = prefix + text;
  if (isObjectName(name)) return name;
  const digest = shortDigest(text, 10);
  const plain = text.toLowerCase().replace(/[^a-z0-9]/g, '-');
  return `${prefix}${plain.slice(0, 200)}-${digest}`;
}

export function isObjectName(text: string): boolean {
  return text.length <= 253 && /^[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*$/.test(text);
}

export function isNamespaceName(text: string): boolean {
  return /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text);
}

/** Kubernetes also allows the empty value, which names nothing. */
export function isLabelValue(text: string): boolean {
  return /^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/.test(text);
}
