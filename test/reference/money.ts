// Decimals are text here, and are worked on as fractions.

interface Fraction {
  readonly top: bigint;
  readonly bottom: bigint;
}

function fractionOf(number: string | number | bigint): Fraction {
  const [digits, exponent = "0"] = String(number).toLowerCase().split("e");
  const [whole, places = ""] = digits.split(".");
  const power = BigInt(exponent) - BigInt(places.length);
  const top = BigInt(whole + places);
  return power < 0n ? { top, bottom: 10n ** -power } : { top: top * 10n ** power, bottom: 1n };
}

const size = (number: bigint): bigint => (number < 0n ? -number : number);

/** Thrown for a result that has too many digits. */
export class Overflow extends RangeError {}

/** The nearer of the two decimals beside a fraction, or the one further from zero if it is halfway. */
function nearest({ top, bottom }: Fraction, precision: number, scale: number): string {
  const scaled = size(top) * 10n ** BigInt(scale);
  const below = scaled / size(bottom);
  const units = scaled - below * size(bottom) < (below + 1n) * size(bottom) - scaled ? below : below + 1n;
  if (String(units).length > precision) throw new Overflow("<overflow>");
  const digits = String(units).padStart(scale + 1, "0");
  const sign = units > 0n && top < 0n !== bottom < 0n ? "-" : "";
  return scale === 0 ? sign + digits : `${sign}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

type Operand = string | number | bigint | null;

export function toDecimal(number: Operand, precision: number, scale: number): string | null {
  return number === null ? null : nearest(fractionOf(number), precision, scale);
}

export function divide(dividend: Operand, divisor: Operand, scale: number): string | null {
  if (dividend === null || divisor === null) return null;
  const [a, b] = [fractionOf(dividend), fractionOf(divisor)];
  return b.top === 0n ? null : nearest({ top: a.top * b.bottom, bottom: a.bottom * b.top }, 38, scale);
}

/** A decimal as a count of its last place: "-0.05" is -5. */
export function unitsOf(decimal: string | null): number | null {
  return decimal === null ? null : Number(decimal.replace(".", ""));
}

export function itemAt<T>(list: readonly T[], index: number): T | null {
  return list[index < 0 ? list.length + index : index] ?? null;
}

export function jsonAt(json: unknown, path: readonly (string | number)[]): unknown {
  let found = json;
  for (const part of path) {
    if (typeof found !== "object" || found === null || Array.isArray(found) !== (typeof part === "number")) return null;
    found = typeof part === "number" ? itemAt(found as unknown[], part) : (found[part] ?? null);
  }
  return found;
}
