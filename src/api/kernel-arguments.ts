/** Splits a kernel command line at whitespace outside double quotes. The quotes stay. */
export function splitArguments(cmdline: string): string[] {
  return cmdline.match(/(?:"[^"]*"?|[^\s"])+/g) ?? [];
}

/** For comparing with a running kernel's, since a boot loader may move or drop the quotes. */
export function bareArguments(cmdline: string): string[] {
  return splitArguments(cmdline).map((argument) => argument.replaceAll('"', ''));
}
