/** A command cannot run as asked. The message is for the user, and needs no stack trace. */
export class UsageError extends Error {}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.errors.length > 0) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** Makes text from an untrusted party fit for one line of a log, an Event or a terminal. */
export function printable(text: string, maxLength = 400): string {
  const line = text.slice(0, maxLength).replace(/[\p{Cc}\p{Cf}\p{Cs}\s]+/gu, ' ');
  return line.trim() + (text.length > maxLength ? '…' : '');
}
