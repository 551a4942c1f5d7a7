import { IANAZone } from "luxon";
import { type ContinuumError, invalid } from "../../core/base/errors.ts";
import type { TimestampOptions } from "../../core/base/schema/data-type.ts";
import { toJson } from "../../core/base/schema/values.ts";
import { parseIso } from "../../core/base/time/instant.ts";
import { twosComplement } from "../../core/base/twos-complement.ts";
import { shortestFloat } from "./scalar-json.ts";
import { everything, type Wanted, wantedFields, wantedItems } from "./wanted.ts";

// Each `as` function converts a value to one kind of field. It gives undefined if the column would not read the same value
// back, so a writer never rounds, cuts or guesses.

/** A value from a row that is being written. */
export interface Given {
  readonly value: unknown;
  readonly wanted: Wanted;
  /** Its place in the message, for errors. */
  readonly path: string;
}

export function misfit({ value, path }: Given, type: string): ContinuumError {
  const field = path ? `Field "${path}" of the schema` : "The schema";
  if (value === null || value === undefined)
    return invalid(`${field} needs a value, and the row has none.`, "Declare a column for it, and give it a value.");
  return invalid(`${field} is ${type}, and ${toJson(value).slice(0, 80)} doesn't fit it.`, "Give a value that fits.");
}

export function unknownField({ path }: Given): ContinuumError {
  return invalid(
    `The schema has no field "${path}", so its value would be lost.`,
    "Add the field to the schema, or say which field the column has with .from().",
  );
}

/** The fields of an object. */
export function asFields(given: Given): Map<string, Given> | undefined {
  const { value, wanted } = given;
  if (typeof value !== "object" || value === null || Array.isArray(value) || value instanceof Date) return undefined;
  const named = wantedFields(wanted);
  return new Map(
    Object.entries(value).map(([name, inner]) => [
      name,
      { value: inner ?? null, wanted: named.get(name) ?? everything, path: pathTo(given, name) },
    ]),
  );
}

/** An object as a map's entries. A null in a column that names one of its keys stands for that key's absence. */
export function asEntries(given: Given): [key: string, value: Given][] | undefined {
  const fields = asFields(given);
  return fields && [...fields].filter(([key, { value }]) => value !== null || !wantedFields(given.wanted).has(key));
}

export function pathTo({ path }: Given, name: string): string {
  return path ? `${path}.${name}` : name;
}

export function asItems({ value, wanted, path }: Given): Given[] | undefined {
  if (!Array.isArray(value)) return undefined;
  return value.map((item, at) => ({ value: item, wanted: wantedItems(wanted), path: `${path}[${at}]` }));
}

function timestampOptionsOf({ wanted }: Given): TimestampOptions {
  return wanted.find((type) => type.kind === "timestamp") ?? {};
}

export function asText(given: Given): string | undefined {
  const { value } = given;
  // Other consumers would expect a time in the column's own format.
  if (value instanceof Date) return timestampOptionsOf(given).format ? undefined : value.toISOString();
  return ["string", "number", "bigint", "boolean"].includes(typeof value) ? String(value) : undefined;
}

export function asBoolean({ value }: Given): boolean | undefined {
  return typeof value === "boolean" ? value : undefined;
}

/** A number times ten to the power of `scale`, if that is whole. */
export function asUnits({ value }: Given, scale: number): bigint | undefined {
  if (typeof value === "object") return undefined;
  const [, whole, fraction = "", exponent = "0"] = /^(-?\d+)(?:\.(\d+))?(?:e([-+]\d{1,3}))?$/.exec(String(value)) ?? [];
  if (whole === undefined) return undefined;
  const shift = scale + Number(exponent) - fraction.length;
  const digits = BigInt(whole + fraction);
  const power = 10n ** BigInt(Math.abs(shift));
  if (shift >= 0) return digits * power;
  return digits % power === 0n ? digits / power : undefined;
}

/** The power of ten by which milliseconds become each unit. */
const unitScales = { s: -3, ms: 0, us: 3, ns: 6 } as const;

/** A time is a count of its column's `unit`, or of milliseconds. */
export function asInteger(given: Given, bits: 32 | 64, isSigned = true): bigint | undefined {
  const { value } = given;
  const integer =
    value instanceof Date
      ? asUnits({ ...given, value: value.getTime() }, unitScales[timestampOptionsOf(given).unit ?? "ms"])
      : asUnits(given, 0);
  if (integer === undefined) return undefined;
  return (isSigned ? BigInt.asIntN(bits, integer) : BigInt.asUintN(bits, integer)) === integer ? integer : undefined;
}

/** Only a float may become the nearest one of 32 bits. An integer or a decimal must keep its digits. */
export function asFloat(given: Given, bits: 32 | 64): number | undefined {
  const { value, wanted } = given;
  if (typeof value === "object" || typeof value === "boolean" || value === "") return undefined;
  const float = bits === 32 ? Math.fround(Number(value)) : Number(value);
  if (!Number.isFinite(float)) return undefined;
  if (typeof value === "number" && !wanted.some(({ kind }) => kind === "int")) return float;
  const exact = asUnits(given, decimalScaleMax);
  const read = bits === 32 ? shortestFloat(float) : float;
  return exact !== undefined && exact === asUnits({ ...given, value: read }, decimalScaleMax) ? float : undefined;
}

const decimalScaleMax = 38;

/** In milliseconds. */
export function asTime({ value }: Given): number | undefined {
  return value instanceof Date ? value.getTime() : typeof value === "string" ? parseIso(value) : undefined;
}

/** The time that a clock in the column's `zone` shows, as milliseconds since it showed 1970. */
export function asLocalTime(given: Given): number | undefined {
  const ms = asTime(given);
  const { zone = "UTC" } = timestampOptionsOf(given);
  return ms === undefined ? undefined : ms + Math.round(IANAZone.create(zone).offset(ms) * 60_000);
}

export function asBytes({ value }: Given): Buffer | undefined {
  const bytes = typeof value === "string" ? Buffer.from(value, "base64") : undefined;
  return bytes?.toString("base64") === value ? bytes : undefined;
}

/** Big-endian two's complement, in `size` bytes, or else in as few as hold it. */
export function signedBytes(integer: bigint, size?: number): Buffer | undefined {
  if (size !== undefined && BigInt.asIntN(size * 8, integer) !== integer) return undefined;
  return twosComplement(integer, size);
}
