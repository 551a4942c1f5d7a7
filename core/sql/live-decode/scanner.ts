import { isUtf8 } from "node:buffer";
import { dataViewOf } from "../../base/data-view.ts";
import { limits } from "../../base/limits.ts";
import {
  asciiMax,
  backslash,
  carriageReturn,
  closeBrace,
  closeBracket,
  colon,
  comma,
  isDigit,
  lineFeed,
  lowerE,
  lowerN,
  minus,
  openBrace,
  openBracket,
  plus,
  point,
  quote,
  space,
  tab,
  upperE,
  zero,
} from "./ascii.ts";
import { type Spelling, wordBytes } from "./spelling.ts";
import { isPlainByte, isPlainWord, unescapeString } from "./strings.ts";
import { doubt, reject } from "./verdict.ts";

// JSON.parse won't do here: it hides repeated names, rounds long numbers, and accepts half of a surrogate pair.

const endOfText = -1;

/** A double holds every integer with this many digits. */
export const exactDigitsMax = 15;
/** DuckDB takes these for numbers, in any letter case. */
const notFiniteWord = /^-?(?:nan|inf)/i;
const notFiniteWords = ["NaN", "Infinity", "-Infinity"];

/** A `fraction` is a number with a point or an exponent, even 1.0. DuckDB keeps it only as a double. */
export type Token = "string" | "integer" | "fraction" | "true" | "false" | "null" | "notFinite";

/** A cursor over JSON's bytes. It checks all that it passes, and throws a `Verdict` at anything that isn't JSON. */
export class Scanner {
  readonly bytes: Buffer;
  /** The same bytes, to be read four at a time. */
  readonly view: DataView;
  start: number;
  end: number;
  at: number;
  /** Where the last token is. For a string, that is between its quotes. */
  tokenStart = 0;
  tokenEnd = 0;
  /** What the last string stands for, if it has escapes. */
  unescaped: string | undefined = undefined;
  /** The fields in which a fraction was taken as an exact number. `checkRounding` says why they matter. */
  exactFields: string[] | undefined = undefined;
  /** Whether it has passed a long fraction or an escape. Without either, `checkRounding` has nothing to find. */
  mayHaveRounded = false;
  /** How many digits the last short number has after its point. */
  places = 0;

  constructor(bytes: Buffer, start = 0, end = bytes.length, view = dataViewOf(bytes)) {
    this.bytes = bytes;
    this.view = view;
    this.start = start;
    this.end = end;
    this.at = start;
  }

  /** Begins another document in the same bytes. */
  moveTo(start: number, end: number): void {
    this.start = start;
    this.end = end;
    this.at = start;
    this.exactFields = undefined;
    this.mayHaveRounded = false;
  }

  noteExactField(name: string): void {
    this.exactFields ??= [];
    this.exactFields.push(name);
  }

  /** Passes any whitespace, and gives the next byte without taking it. */
  peek(): number {
    const byte = this.byteAt(this.at);
    return byte > space ? byte : this.passWhitespace();
  }

  isAtContainer(): boolean {
    const byte = this.peek();
    return byte === openBrace || byte === openBracket;
  }

  /** Takes a null, if that is what comes next. */
  takeNull(): boolean {
    return this.peek() === lowerN && this.takeWord("null");
  }

  /** Enters the object or array that `peek` has found, and says whether it has a first member. */
  enter(close: number): boolean {
    this.at++;
    if (this.peek() !== close) return true;
    this.at++;
    return false;
  }

  /** Passes what follows a member, and says whether there is another. */
  hasMore(close: number): boolean {
    const byte = this.peek();
    this.at++;
    if (byte === close) return false;
    if (byte !== comma) reject();
    // DuckDB allows a comma after the last member, though JSON doesn't.
    return this.peek() !== close || doubt();
  }

  /** Takes a field's name, which becomes the last token, and its colon. */
  takeName(): void {
    if (this.peek() !== quote) reject();
    this.takeString();
    if (this.peek() !== colon) reject();
    this.at++;
  }

  /** Takes a byte, if it is the very next. */
  takeByte(byte: number): boolean {
    if (this.byteAt(this.at) !== byte) return false;
    this.at++;
    return true;
  }

  /** Takes some bytes, if they are what comes next. */
  takeSpelling({ length, words, lastWord }: Spelling): boolean {
    const { view, at } = this;
    if (at + length > this.end || view.getInt32(at + length - wordBytes, true) !== lastWord) return false;
    for (let index = 0; index < words.length; index++)
      if (view.getInt32(at + index * wordBytes, true) !== words[index]) return false;
    this.at = at + length;
    return true;
  }

  /** Takes a value that is not an object or an array, and rejects one that is. */
  takeToken(): Token {
    const byte = this.peek();
    if (byte === quote) return this.takeString();
    const firstDigit = byte === minus ? this.at + 1 : this.at;
    if (isDigit(this.byteAt(firstDigit))) return this.takeNumber(firstDigit);
    if (this.takeWord("true")) return "true";
    if (this.takeWord("false")) return "false";
    if (this.takeWord("null")) return "null";
    // Python writes these by default.
    if (notFiniteWords.some((word) => this.takeWord(word))) return "notFinite";
    return notFiniteWord.test(this.bytes.toString("latin1", this.at, this.at + "-inf".length)) ? doubt() : reject();
  }

  skipValue(depth = 0): void {
    if (!this.isAtContainer()) {
      this.takeToken();
      return;
    }
    if (depth >= limits.jsonNestingMax) doubt();
    const close = this.peek() === openBrace ? closeBrace : closeBracket;
    for (let more = this.enter(close); more; more = this.hasMore(close)) {
      if (close === closeBrace) this.takeName();
      this.skipValue(depth + 1);
    }
  }

  expectEnd(): void {
    if (this.peek() !== endOfText) reject();
  }

  /** What the last string stands for. It is a copy, so keeping it keeps no message alive. */
  string(): string {
    return this.unescaped ?? this.bytes.toString("utf8", this.tokenStart, this.tokenEnd);
  }

  /** The last number, as it was sent. */
  spelling(): string {
    return this.bytes.toString("latin1", this.tokenStart, this.tokenEnd);
  }

  /** The last integer as DuckDB gives it back: with every digit, but with no sign on a zero. */
  integerText(): string {
    const spelling = this.spelling();
    return spelling === "-0" ? "0" : spelling;
  }

  /** The double nearest to the last integer. A short one is added up, which is far quicker than making its text. */
  integer(): number {
    const { tokenStart, tokenEnd } = this;
    if (tokenEnd - tokenStart > exactDigitsMax) return Number(this.spelling());
    const isNegative = this.byteAt(tokenStart) === minus;
    let size = 0;
    for (let at = isNegative ? tokenStart + 1 : tokenStart; at < tokenEnd; at++)
      size = size * 10 + (this.byteAt(at) - zero);
    return isNegative ? 0 - size : size;
  }

  byteAt(at: number): number {
    return at < this.end ? this.view.getUint8(at) : endOfText;
  }

  private passWhitespace(): number {
    for (;;) {
      const byte = this.byteAt(this.at);
      if (byte !== space && byte !== lineFeed && byte !== tab && byte !== carriageReturn) return byte;
      this.at++;
    }
  }

  private takeWord(word: string): boolean {
    for (let index = 0; index < word.length; index++)
      if (this.byteAt(this.at + index) !== word.charCodeAt(index)) return false;
    this.at += word.length;
    return true;
  }

  /** Takes the string whose opening quote `peek` has found. */
  takeString(): "string" {
    const { view, end } = this;
    const start = this.at + 1;
    let at = start;
    while (at + wordBytes <= end && isPlainWord(view.getInt32(at, true))) at += wordBytes;
    while (at < end && isPlainByte(view.getUint8(at))) at++;
    this.unescaped = undefined;
    this.tokenStart = start;
    this.tokenEnd = this.byteAt(at) === quote ? at : this.finishString(at);
    this.at = this.tokenEnd + 1;
    return "string";
  }

  /** Finds where a string ends, from its first byte that isn't plain ASCII. */
  private finishString(from: number): number {
    const { bytes, end } = this;
    let at = from;
    let hasEscapes = false;
    let allBits = 0;
    for (; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte === quote) break;
      if (byte < space) reject();
      allBits |= byte;
      if (byte === backslash) {
        hasEscapes = true;
        at++;
      }
    }
    if (at >= end) reject();
    if (allBits > asciiMax && !isUtf8(bytes.subarray(from, at))) reject();
    this.mayHaveRounded ||= hasEscapes;
    if (hasEscapes) this.unescaped = unescapeString(bytes.toString("utf8", this.tokenStart - 1, at + 1));
    return at;
  }

  private takeNumber(firstDigit: number): "integer" | "fraction" {
    // JSON has no leading zeros, so a digit after one is left for the next step to reject.
    const wholeEnd = this.byteAt(firstDigit) === zero ? firstDigit + 1 : this.afterDigits(firstDigit);
    let at = this.byteAt(wholeEnd) === point ? this.afterDigits(wholeEnd + 1) : wholeEnd;
    const next = this.byteAt(at);
    if (next === lowerE || next === upperE) {
      this.mayHaveRounded = true;
      const sign = this.byteAt(at + 1);
      at = this.afterDigits(sign === plus || sign === minus ? at + 2 : at + 1);
    }
    if (at > wholeEnd && at - firstDigit > exactDigitsMax) this.mayHaveRounded = true;
    this.tokenStart = this.at;
    this.tokenEnd = at;
    this.at = at;
    return at === wholeEnd ? "integer" : "fraction";
  }

  /** Where a run of digits ends. There must be at least one. */
  private afterDigits(from: number): number {
    let at = from;
    while (isDigit(this.byteAt(at))) at++;
    return at > from ? at : reject();
  }
}
