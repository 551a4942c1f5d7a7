import { quote } from "./ascii.ts";
import { isPlainFraction, plainFractionMax, type Scalar, unknownSpelling } from "./scalars.ts";
import type { Scanner } from "./scanner.ts";
import { takeShortNumber } from "./short-numbers.ts";
import { doubt, reject } from "./verdict.ts";

const plainText = /^[-+]?[0-9]+(?:\.[0-9]+)?$/;
/**
 * Such as Java's "0E-8". It has at most 15 digits, so a double keeps them all. With a positive exponent, DuckDB's cast
 * refuses some values that fit and takes some that don't.
 */
const exponentText = /^-?[0-9](?:\.[0-9]{1,14})?[eE]-[0-9]{1,2}$/;
/** Leaves room for the 38 digits of the widest decimal, and any likely padding. BigInt is slow to read very many. */
const textLengthMax = 100;
const nonZeroDigit = /[1-9]/;

/** Mirrors the decimal case of `decodeValue`: a value must fit with no rounding. */
export function decimalScalar(precision: number, scale: number): Scalar {
  const unitsMax = 10n ** BigInt(precision) - 1n;
  // DuckDB can't cast 8.6e-05 unless the type has room for the 8 before the point.
  const takesExponent = precision > scale;

  function fromPlainText(text: string): bigint {
    if (text.length > textLengthMax) doubt();
    const point = text.indexOf(".");
    const whole = point < 0 ? text : text.slice(0, point);
    const places = point < 0 ? "" : text.slice(point + 1);
    if (places.length > scale && nonZeroDigit.test(places.slice(scale))) reject();
    const units = BigInt(whole + places.slice(0, scale).padEnd(scale, "0"));
    return units >= -unitsMax && units <= unitsMax ? units : reject();
  }

  function fromFraction(number: number): bigint {
    const isKnown = takesExponent ? Math.abs(number) < plainFractionMax : isPlainFraction(number);
    return isKnown ? fromPlainText(withoutExponent(number)) : doubt();
  }

  return {
    fromText(text) {
      if (plainText.test(text)) return fromPlainText(text);
      return takesExponent && exponentText.test(text) ? fromFraction(Number(text)) : unknownSpelling(text);
    },
    fromInteger: (scanner) => fromPlainText(scanner.integerText()),
    fromFraction,
  };
}

/** A double's shortest digits, with a tiny one such as 1.5e-7 written out as 0.00000015. */
function withoutExponent(number: number): string {
  const text = String(number);
  if (!text.includes("e-")) return text;
  const [digits = "", exponent] = text.split("e-");
  return `${number < 0 ? "-" : ""}0.${"0".repeat(Number(exponent) - 1)}${digits.replace(/[-.]/g, "")}`;
}

/**
 * Gives a function that takes a short number which plainly fits a decimal type, with or without quotes, and gives what
 * `takeShortNumber` does. For anything else it takes nothing, and gives NaN. `name` is that of the field.
 */
export function shortDecimalTaker(precision: number, scale: number, name: string): (scanner: Scanner) => number {
  // By a number's places, the least that its digits make if it is too large. A type with no whole digit is left to the rest.
  const tooLarge = Array.from({ length: precision > scale ? scale + 1 : 0 }, (_, places) =>
    Number(`1e${precision - scale + places}`),
  );
  return (scanner) => {
    const isQuoted = scanner.peek() === quote;
    const before = scanner.at;
    if (isQuoted) scanner.at++;
    const digits = takeShortNumber(scanner);
    const fits = Math.abs(digits) < (tooLarge[scanner.places] ?? 0);
    if (!fits || (isQuoted && !scanner.takeByte(quote))) {
      scanner.at = before;
      return Number.NaN;
    }
    if (!isQuoted && scanner.places > 0) scanner.noteExactField(name);
    return digits;
  };
}
