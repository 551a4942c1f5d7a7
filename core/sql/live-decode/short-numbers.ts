import { isDigit, lowerE, minus, point, upperE, zero } from "./ascii.ts";
import { exactDigitsMax, type Scanner } from "./scanner.ts";

// These read the commonest numbers in one pass over their bytes, and take nothing if the next value is anything else.

/** Takes an integer with no sign that a double holds, if that is what comes next. Otherwise it gives -1. */
export function takeSmallInteger(scanner: Scanner): number {
  const { view, end, at: start } = scanner;
  let at = start;
  let value = 0;
  let byte = 0;
  for (; at < end; at++) {
    byte = view.getUint8(at);
    if (!isDigit(byte)) break;
    value = value * 10 + (byte - zero);
  }
  const digits = at - start;
  if (digits === 0 || digits > exactDigitsMax || byte === point || byte === lowerE || byte === upperE) return -1;
  if (digits > 1 && view.getUint8(start) === zero) return -1;
  scanner.at = at;
  return value;
}

/**
 * Takes a number with no exponent whose digits a double holds, if that is what comes next. It gives those digits as a whole
 * number, so 12.5 is 125 with one of `places`. Otherwise, and for a zero with a sign, it gives NaN.
 */
export function takeShortNumber(scanner: Scanner): number {
  const { view, end, at: start } = scanner;
  const first = scanner.byteAt(start) === minus ? start + 1 : start;
  let pointAt = -1;
  let units = 0;
  let at = first;
  for (; at < end; at++) {
    const byte = view.getUint8(at);
    if (isDigit(byte)) units = units * 10 + (byte - zero);
    else if (byte === point && pointAt < 0) pointAt = at;
    else break;
  }
  const wholeDigits = (pointAt < 0 ? at : pointAt) - first;
  const hasLeadingZero = wholeDigits > 1 && view.getUint8(first) === zero;
  if (wholeDigits === 0 || hasLeadingZero || pointAt === at - 1 || at - first > exactDigitsMax) return Number.NaN;
  if (scanner.byteAt(at) === lowerE || scanner.byteAt(at) === upperE || (units === 0 && first > start))
    return Number.NaN;
  scanner.places = pointAt < 0 ? 0 : at - pointAt - 1;
  scanner.at = at;
  return first > start ? -units : units;
}
