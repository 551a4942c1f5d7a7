// These are plain numbers, so that the bundler can put each in the place of its name. That makes decoding a fifth quicker.

export const tab = 0x09;
export const lineFeed = 0x0a;
export const carriageReturn = 0x0d;
export const space = 0x20;
export const quote = 0x22;
export const plus = 0x2b;
export const comma = 0x2c;
export const minus = 0x2d;
export const point = 0x2e;
export const zero = 0x30;
export const colon = 0x3a;
export const upperE = 0x45;
export const upperT = 0x54;
export const upperZ = 0x5a;
export const openBracket = 0x5b;
export const backslash = 0x5c;
export const closeBracket = 0x5d;
export const lowerE = 0x65;
export const lowerN = 0x6e;
export const openBrace = 0x7b;
export const closeBrace = 0x7d;
export const asciiMax = 0x7f;

export function isDigit(byte: number): boolean {
  return (byte - zero) >>> 0 <= 9;
}
