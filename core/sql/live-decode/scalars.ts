import type { Value } from "../../base/live/values.ts";
import type { Scanner } from "./scanner.ts";
import { doubt, reject } from "./verdict.ts";

// Each of these mirrors a case of `decodeValue` in ../decode/decode-value.ts.

/** How a scalar type reads each way in which a value can be sent. Each throws a `Verdict` unless it has the value. */
export interface Scalar {
  /** Reads a JSON string, or a whole key or header. */
  fromText(text: string): Value;
  /** Does what `fromText` does for the string that the scanner has just taken, without making its text. */
  fromString?(scanner: Scanner): Value;
  /** Reads the integer that the scanner has just taken. */
  fromInteger(scanner: Scanner): Value;
  /** Reads a JSON number with a point or an exponent, of which DuckDB too has only the nearest double. */
  fromFraction(number: number): Value;
}

/** From this size on, a double's digits may not be those that were sent. */
export const plainFractionMax = 1e15;
/** Below this size, DuckDB may write a double with an exponent. */
const plainFractionMin = 1e-4;

/** Whether the SQL decoder is sure to see a double as plain digits and a point. */
export function isPlainFraction(number: number): boolean {
  const size = Math.abs(number);
  return size === 0 || (size >= plainFractionMin && size < plainFractionMax);
}

/** For text in no spelling that we know. Without a digit it can't be a number or a time in any other. */
export function unknownSpelling(text: string): never {
  return /[0-9]/.test(text) ? doubt() : reject();
}

export const stringScalar: Scalar = {
  fromText: (text) => text,
  fromInteger: (scanner) => scanner.integerText(),
  fromFraction: reject,
};

export const booleanScalar: Scalar = {
  fromText: (text) => (text === "true" || text === "false" ? text === "true" : reject()),
  fromInteger: reject,
  fromFraction: reject,
};

const floatText = /^[-+]?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3})?$/;
/** DuckDB 2.0 gives the wrong digits for these as text, which is how the SQL decoder gets most numbers. */
const misprintedDoubles = [2 ** 81, 2 ** 91, 2 ** 807];
const finite = (number: number): number => (Number.isFinite(number) ? number : reject());

export const floatScalar: Scalar = {
  fromText: (text) => (floatText.test(text) ? finite(Number(text)) : unknownSpelling(text)),
  fromInteger: (scanner) => finite(scanner.integer()),
  fromFraction: (number) => (misprintedDoubles.includes(Math.abs(number)) ? doubt() : finite(number)),
};

const wholeText = /^[-+]?[0-9]+(?:\.0*)?$/;
/** Adding zero turns -0 into 0, since SQL's integers have only one zero. */
const safeInteger = (number: number): number => (Number.isSafeInteger(number) ? number + 0 : reject());
const intFromText = (text: string): number => (wholeText.test(text) ? safeInteger(Number(text)) : reject());
const intFromFraction = (number: number): number =>
  Math.abs(number) < plainFractionMax ? safeInteger(number) : doubt();

export const intScalar: Scalar = {
  fromText: intFromText,
  fromInteger: (scanner) => safeInteger(scanner.integer()),
  fromFraction: intFromFraction,
};

const bigintBits = 64;
const plainBigintText = /^-?[1-9][0-9]{0,18}$/;

/** Only the plainest spelling may go beyond an int's range. */
function bigintFromText(text: string): bigint {
  if (!plainBigintText.test(text)) return BigInt(intFromText(text));
  const value = BigInt(text);
  return BigInt.asIntN(bigintBits, value) === value ? value : reject();
}

export const bigintScalar: Scalar = {
  fromText: bigintFromText,
  fromInteger: (scanner) => bigintFromText(scanner.integerText()),
  fromFraction: (number) => BigInt(intFromFraction(number)),
};
