import { asciiMax, backslash, quote, space } from "./ascii.ts";
import { reject } from "./verdict.ts";

const eachByte = 0x01010101;
const topBits = 0x80808080;
const loneSurrogate = /\p{Surrogate}/u;

/** Whether a byte stands for itself in a string. */
export function isPlainByte(byte: number): boolean {
  return byte >= space && byte <= asciiMax && byte !== quote && byte !== backslash;
}

/** The same for four bytes at once. A subtraction sets the top bit of each byte that it takes below zero. */
export function isPlainWord(word: number): boolean {
  const quotes = (word ^ (quote * eachByte)) - eachByte;
  const backslashes = (word ^ (backslash * eachByte)) - eachByte;
  const controls = word - space * eachByte;
  return ((word | quotes | backslashes | controls) & topBits) === 0;
}

export function unescapeString(quoted: string): string {
  let text: string;
  try {
    text = JSON.parse(quoted);
  } catch {
    reject();
  }
  return loneSurrogate.test(text) ? reject() : text;
}
