import { decimalText as unitsText } from "../../core/base/live/values.ts";
import { timestampRange } from "../../core/base/time/instant.ts";
import { registryLimits } from "./limits.ts";
import { Unreadable } from "./unreadable.ts";

/** One past 2^53 is text, so that nothing later can round it. */
export function exactIntegerJson(value: number | bigint): string {
  return Number.isSafeInteger(Number(value)) ? String(value) : `"${value}"`;
}

export function floatJson(value: number): string {
  return Number.isFinite(value) ? String(value) : `"${value}"`;
}

/** A time out of range becomes text that no timestamp column takes, so it rejects only where it is read. */
export function isoJson(ms: number, spell: (iso: string) => string): string {
  const isInRange = ms >= timestampRange.from && ms < timestampRange.to;
  return `"${isInRange ? spell(new Date(ms).toISOString()) : `${ms} ms from 1970`}"`;
}

/** The bytes are a big-endian two's complement integer, of which the last `places` digits follow the point. */
export function decimalText(bytes: Buffer, places: number): string {
  if (bytes.length === 0 || bytes.length > registryLimits.decimalBytesMax)
    throw new Unreadable(`a decimal has ${bytes.length} bytes`);
  return scaledText(BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString("hex")}`)), places);
}

/** A negative number of `places` multiplies the units. */
export function scaledText(units: bigint, places: number): string {
  return places < 0 ? String(units * 10n ** BigInt(-places)) : unitsText(units, places);
}

/** The double with the fewest digits that is the same float of 32 bits: 0.1, and not 0.10000000149011612. */
export function shortestFloat(float: number): number {
  for (let digits = 6; digits <= 9; digits++) {
    const shorter = Number(float.toPrecision(digits));
    if (Math.fround(shorter) === float) return shorter;
  }
  return float;
}
