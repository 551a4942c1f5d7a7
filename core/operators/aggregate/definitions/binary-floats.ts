/** A double's bits are its sign, 11 of exponent with this bias added, and then those of its fraction. */
export const exponentBias = 1023;
export const fractionBits = 52;

/** The least double above zero is 2 to this power. */
const exponentMin = -1074;

/** These are made by doubling, since JavaScript doesn't promise that `2 ** n` is exact. */
const powersOfTwo: number[] = [];
for (let power = Number.MIN_VALUE; power < Infinity; power *= 2) powersOfTwo.push(power);

export function powerOfTwo(exponent: number): number {
  return powersOfTwo[exponent - exponentMin] ?? (exponent > 0 ? Infinity : 0);
}

const bits = new DataView(new ArrayBuffer(8));

/** SQL's `value::BIT::UBIGINT`. */
export function bitsOf(value: number): bigint {
  bits.setFloat64(0, value);
  return bits.getBigUint64(0);
}

export function doubleOfBits(value: bigint): number {
  bits.setBigUint64(0, value);
  return bits.getFloat64(0);
}

/** The power of two of a finite number's leading bit: 3 for anything from 8 to just under 16. It is at least -1022. */
export function exponentOf(value: number): number {
  bits.setFloat64(0, Math.abs(value));
  return Math.max(bits.getUint16(0) >> 4, 1) - exponentBias;
}

/** A number with no rounding: `units` times 2 to the `exponent`. */
export interface Exact {
  units: bigint;
  exponent: number;
}

export function exactOf(finite: number): Exact {
  // Zero has the greatest exponent, so that adding it never lengthens a sum.
  const exponent = finite === 0 ? exponentBias : exponentOf(finite) - fractionBits;
  return { units: BigInt(finite / powerOfTwo(exponent)), exponent };
}

export function addExact(sum: Exact, { units, exponent }: Exact): void {
  if (exponent < sum.exponent) {
    sum.units <<= BigInt(sum.exponent - exponent);
    sum.exponent = exponent;
  }
  sum.units += units << BigInt(exponent - sum.exponent);
}

/** A tie goes to the even neighbour, as it does in all arithmetic on doubles. */
export function nearestDouble({ units, exponent }: Exact): number {
  const rounded = Number(units);
  if (rounded === 0) return 0;
  if (Number.isFinite(rounded) && exponent >= exponentMin) return rounded * powerOfTwo(exponent);
  // `Number` can't do the rounding, since there are too many units for a double, or they are too small for one.
  const size = units < 0n ? -units : units;
  const dropped = Math.max(size.toString(2).length - (fractionBits + 1), exponentMin - exponent);
  const kept = size >> BigInt(dropped);
  const rest = BigInt.asUintN(dropped, size);
  const half = 1n << BigInt(dropped - 1);
  const roundsUp = rest > half || (rest === half && kept % 2n === 1n);
  return Math.sign(rounded) * Number(roundsUp ? kept + 1n : kept) * powerOfTwo(exponent + dropped);
}

/** `a * b + c`, rounded only once, as C's `fma` does it. */
export function fusedMultiplyAdd(a: number, b: number, c: number): number {
  if (!Number.isFinite(a) || !Number.isFinite(b)) return a * b + c;
  if (!Number.isFinite(c)) return c;
  const left = exactOf(a);
  const right = exactOf(b);
  const sum = { units: left.units * right.units, exponent: left.exponent + right.exponent };
  addExact(sum, exactOf(c));
  return nearestDouble(sum);
}
