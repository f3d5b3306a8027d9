const maxLength = 2000;

/** Makes text safe for one line of a terminal. Unlike `printable` it hides nothing: what cannot be seen is escaped. */
export function visible(text: string): string {
  const escaped = text.slice(0, maxLength).replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (character) => {
    if (character === '\n') return '\\n';
    return character === '\t' ? '\\t' : `\\u{${character.codePointAt(0)?.toString(16)}}`;
  });
  return text.length > maxLength ? `${escaped}…` : escaped;
}
