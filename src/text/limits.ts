import { ParseError } from './findings.js';

/** What one source or one file may hold. */
export const limits = {
  /** Of the text, as UTF-8. */
  maxBytes: 512 * 1024,
  /** Empty documents do not count, and a List counts as its items. */
  maxDocuments: 500,
  /** Of lists and mappings, with aliases expanded. */
  maxDepth: 64,
  /** Keys and values that aliases repeat, over all documents. */
  maxAliasNodes: 100_000,
  maxAliasBytes: 1024 * 1024,
} as const;

const messages: Readonly<Record<keyof typeof limits, string>> = {
  maxBytes: `the text is over the limit of ${limits.maxBytes / 1024} KiB; split it up`,
  maxDocuments: `the text is over the limit of ${limits.maxDocuments} documents; split it up`,
  maxDepth: `the nesting is over the limit of ${limits.maxDepth} levels; flatten it`,
  maxAliasNodes: `aliases expand past the limit of ${limits.maxAliasNodes} values; use fewer aliases`,
  maxAliasBytes: `aliases expand past the limit of ${limits.maxAliasBytes / 1024} KiB; use fewer aliases`,
};

export function isTooLarge(text: string): boolean {
  return text.length > limits.maxBytes || Buffer.byteLength(text) > limits.maxBytes;
}

export function overLimit(limit: keyof typeof limits, line = 1): ParseError {
  return new ParseError(line, messages[limit], 'LimitExceeded');
}
