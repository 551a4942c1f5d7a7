import type { EpochUnit, TimestampOptions } from "../../core/base/schema/data-type.ts";
import { timestampRange } from "../../core/base/time/instant.ts";
import { digitsOf, fieldIn } from "./exact-json.ts";
import { badField } from "./rejection.ts";

// A database's date or timestamp has no zone, though Debezium counts it as if it were in UTC. We write it as ISO 8601
// with no offset, so that it is read in the column's `zone`.

type Unit = EpochUnit | "days";

export interface TimeType {
  readonly holds: "date" | "timestamp" | "time of day";
  /** The unit of a number. A type with none is sent as text or as an object. */
  readonly unit?: Unit;
}

/** By logical type. The zoned types that are text are missing, since they need no conversion. */
export const timeTypes: ReadonlyMap<string | undefined, TimeType> = new Map<string, TimeType>([
  ["io.debezium.time.Date", { holds: "date", unit: "days" }],
  ["io.debezium.time.IsoDate", { holds: "date" }],
  ["io.debezium.time.StructuredDate", { holds: "date" }],
  ["io.debezium.time.Timestamp", { holds: "timestamp", unit: "ms" }],
  ["io.debezium.time.MicroTimestamp", { holds: "timestamp", unit: "us" }],
  ["io.debezium.time.NanoTimestamp", { holds: "timestamp", unit: "ns" }],
  ["io.debezium.time.IsoTimestamp", { holds: "timestamp" }],
  ["io.debezium.time.StructuredTimestamp", { holds: "timestamp" }],
  ["io.debezium.time.StructuredZonedTimestamp", { holds: "timestamp" }],
  ["io.debezium.time.Time", { holds: "time of day", unit: "ms" }],
  ["io.debezium.time.MicroTime", { holds: "time of day", unit: "us" }],
  ["io.debezium.time.NanoTime", { holds: "time of day", unit: "ns" }],
  ["io.debezium.time.IsoTime", { holds: "time of day" }],
  ["io.debezium.time.StructuredTime", { holds: "time of day" }],
  ["org.apache.kafka.connect.data.Date", { holds: "date", unit: "days" }],
  ["org.apache.kafka.connect.data.Timestamp", { holds: "timestamp", unit: "ms" }],
  ["org.apache.kafka.connect.data.Time", { holds: "time of day", unit: "ms" }],
]);

const msInDay = 86_400_000;
const nanosIn: Readonly<Record<Unit, bigint>> = {
  days: 86_400_000_000_000n,
  s: 1_000_000_000n,
  ms: 1_000_000n,
  us: 1000n,
  ns: 1n,
};
/** PostgreSQL's infinities are sent as counts at least this large, in every unit. */
const infinity = 9_223_372_036_800_000_000n;
const integer = /^-?\d{1,20}$/;

/** A time whose schema gives its type, as text. */
export function typedTime(name: string, value: unknown, { holds, unit }: TimeType): unknown {
  // The Avro reader gives a long past 2^53 as text.
  const text = typeof value === "string" ? value : digitsOf(value);
  if (text === undefined) return structuredTime(name, value);
  if (!unit || !integer.test(text)) return typeof value === "string" ? value.replace(/Z$/, "") : value;
  return holds === "time of day" ? clockText(BigInt(text) * nanosIn[unit]) : localText(name, value, BigInt(text), unit);
}

/** A value for a timestamp column that came with no schema. */
export function timeWithoutSchema(name: string, value: unknown, { unit, format }: TimestampOptions): unknown {
  if (typeof value === "string") return value.replace(/^(\d{4}-\d\d-\d\d)Z$/, "$1");
  const digits = digitsOf(value);
  if (digits === undefined) return structuredTime(name, value);
  // A column with a pattern such as %Y%m%d reads the digits themselves.
  if (!integer.test(digits) || (format && !unit)) return value;
  const count = BigInt(digits);
  const known = unit ?? unitBySize(Number(count));
  if (known) return localText(name, value, count, known);
  throw badField(
    name,
    value,
    "may be a time in more than one unit, or an infinite date",
    'Declare its unit: t.timestamp({ unit: "ms" }) for a precision of up to 3 digits, "us" for up to 6, or "ns".',
  );
}

/** A date is a small count. A timestamp has the one unit that puts it from 3 to 317 years before or after 1970. */
function unitBySize(count: number): Unit | undefined {
  if (count * msInDay >= timestampRange.from && count * msInDay < timestampRange.to) return "days";
  // Databases often write "never" as the year 9999, which the next finer unit would put in January 1978.
  const isInLastYear = (ms: number): boolean => ms >= timestampRange.to - 365 * msInDay && ms <= timestampRange.to;
  if (isInLastYear(count) || isInLastYear(count / 1000)) return undefined;
  const size = Math.abs(count);
  if (size >= 1e11 && size < 1e13) return "ms";
  if (size >= 1e14 && size < 1e16) return "us";
  return size >= 1e17 ? "ns" : undefined;
}

function localText(name: string, value: unknown, count: bigint, unit: Unit): string {
  const nanos = count * nanosIn[unit];
  const fraction = ((nanos % nanosIn.s) + nanosIn.s) % nanosIn.s;
  const ms = Number((nanos - fraction) / nanosIn.ms);
  const isInfinite = count >= infinity || count <= -infinity;
  if (isInfinite || ms < timestampRange.from || ms >= timestampRange.to) throw outOfRange(name, value);
  const iso = new Date(ms).toISOString();
  return unit === "days" ? iso.slice(0, 10) : iso.slice(0, 19) + fractionText(fraction);
}

/** MySQL's `time` is also a duration, so it may be negative or pass 24 hours. */
function clockText(nanos: bigint): string {
  if (nanos < 0n) return `-${clockText(-nanos)}`;
  const seconds = nanos / nanosIn.s;
  const clock = [seconds / 3600n, (seconds / 60n) % 60n, seconds % 60n].map((part) => padded(part, 2));
  return clock.join(":") + fractionText(nanos % nanosIn.s);
}

/** `time.precision.mode=structured` sends a time as an object of its parts. Any other value is given back. */
function structuredTime(name: string, value: unknown): unknown {
  if (typeof fieldIn(value, "specialValue") === "string") throw outOfRange(name, value);
  const part = (field: string): number | undefined => {
    const number = fieldIn(value, field);
    return Number.isInteger(number) ? Number(number) : undefined;
  };
  const parts = (...fields: string[]): string[] => fields.map((field) => padded(part(field) ?? 0, 2));
  const year = part("year");
  const date = year === undefined ? undefined : [padded(year, 4), ...parts("month", "day")].join("-");
  if (part("hour") === undefined) return date ?? value;
  const clock = parts("hour", "minute", "second").join(":") + fractionText(BigInt(part("nanos") ?? 0));
  return (date ? `${date}T${clock}` : clock) + offsetText(part("offsetSeconds"));
}

/** An offset that has seconds keeps them. No column takes that, which is better than a time that is slightly wrong. */
function offsetText(seconds: number | undefined): string {
  if (seconds === undefined) return "";
  return (seconds < 0 ? "" : "+") + clockText(BigInt(seconds) * nanosIn.s).replace(/:00$/, "");
}

function fractionText(nanos: bigint): string {
  return `.${padded(nanos, 9)}`.replace(/\.?0*$/, "");
}

function padded(number: number | bigint, width: number): string {
  return String(number).padStart(width, "0");
}

function outOfRange(name: string, value: unknown): Error {
  const remedy = "Check the column's unit. To keep such values, read the field as the number or object that is sent.";
  return badField(name, value, "is infinite, or a time outside the years 1 to 9999", remedy);
}
