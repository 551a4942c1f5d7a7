import { timestampRange } from "../../core/base/time/instant.ts";
import { uuidText } from "./frame.ts";
import { registryLimits } from "./limits.ts";
import { Unreadable } from "./unreadable.ts";

export interface Annotation {
  readonly logicalType?: unknown;
  readonly scale?: unknown;
  /** Kafka Connect's own logical type, such as "io.debezium.time.Date", and that type's parameters. */
  readonly "connect.name"?: unknown;
  readonly "connect.parameters"?: unknown;
}

const unitsInMs: Readonly<Record<string, bigint>> = { millis: 1n, micros: 1000n, nanos: 1_000_000n };

/** How an int or long is written as JSON. One past 2^53 is text, so that nothing later can round it. */
export function integerJson({ logicalType }: Annotation): (value: number | bigint) => string {
  if (logicalType === "date") return (days) => isoJson(Number(days) * 86_400_000, (iso) => iso.slice(0, 10));
  const [, local, unit = ""] = /^(local-)?timestamp-(millis|micros|nanos)$/.exec(String(logicalType)) ?? [];
  const inMs = unitsInMs[unit];
  if (!inMs) return (value) => (Number.isSafeInteger(Number(value)) ? String(value) : `"${value}"`);
  return (value) => {
    const rest = ((BigInt(value) % inMs) + inMs) % inMs;
    const digits = String(inMs + rest).slice(1);
    return isoJson(Number((BigInt(value) - rest) / inMs), (iso) => iso.slice(0, -1) + digits + (local ? "" : "Z"));
  };
}

/** A time out of range becomes text that no timestamp column takes, so it rejects only where it is read. */
function isoJson(ms: number, spell: (iso: string) => string): string {
  const isInRange = ms >= timestampRange.from && ms < timestampRange.to;
  return `"${isInRange ? spell(new Date(ms).toISOString()) : `${ms} ms from 1970`}"`;
}

/** How bytes or a fixed are written as JSON: a decimal's digits, a UUID, or base64. */
export function bytesJson({ logicalType, scale = 0 }: Annotation): (bytes: Buffer) => string {
  if (logicalType === "uuid") return (bytes) => `"${uuidText(bytes)}"`;
  if (logicalType !== "decimal") return (bytes) => `"${bytes.toString("base64")}"`;
  const places = Number(scale);
  if (!Number.isInteger(places) || places < 0 || places > registryLimits.jsonLengthFree)
    throw new Unreadable(`a decimal has the scale ${places}`);
  return (bytes) => `"${decimalText(bytes, places)}"`;
}

/** The bytes are a big-endian two's complement integer, of which the last `places` digits follow the point. */
export function decimalText(bytes: Buffer, places: number): string {
  if (bytes.length === 0 || bytes.length > registryLimits.decimalBytesMax)
    throw new Unreadable(`a decimal has ${bytes.length} bytes`);
  const units = BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString("hex")}`));
  const digits = String(units < 0n ? -units : units).padStart(places + 1, "0");
  const point = digits.length - places;
  return `${units < 0n ? "-" : ""}${digits.slice(0, point)}${places > 0 ? "." : ""}${digits.slice(point)}`;
}
