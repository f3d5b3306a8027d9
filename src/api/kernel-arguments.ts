/** Splits a kernel command line at whitespace outside double quotes. The quotes stay. */
export function splitArguments(cmdline: string): string[] {
  return cmdline.match(/(?:"[^"]*"?|[^\s"])+/g) ?? [];
}
