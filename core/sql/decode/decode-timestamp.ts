import type { TimestampOptions } from "../../base/schema/data-type.ts";
import { timestampRange } from "../../base/time/instant.ts";
import { floorTo } from "../floor-to.ts";
import { bind, micros, quote } from "../text.ts";

const day = "[0-9]{4}-[0-9]{2}-[0-9]{2}";
const clock = "[Tt ](?:[01]?[0-9]|2[0-3]):[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?";
const offset = " ?(?:[Zz]|UTC|GMT|[-+](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?)";
const microsIn = { s: "1000000", ms: "1000", us: "1", ns: "0.001" } as const;

type Unit = keyof typeof microsIn;

/** Text or a number as an instant, or null. DuckDB's cast alone would take hour 24, +99:00, or "EST" as a zone. */
export function decodeTimestamp(text: string, { unit, format, zone }: TimestampOptions): string {
  const formatted = format ? formatClause(text, format, zone) : "";
  // Digits that fail a pattern such as %Y%m%d%H are a bad date, and not seconds since 1970.
  const epoch = format && !unit ? "" : epochClauses(text, unit);
  const time = `CASE ${formatted} WHEN ${text} LIKE '____-__-__%' THEN ${isoMicros(text, zone)} ${epoch} END`;
  const inRange = `_us >= ${micros(timestampRange.from)} AND _us < ${micros(timestampRange.to)}`;
  return bind("_us", time, `CASE WHEN ${inRange} THEN make_timestamptz(${floorTo("_us", 1)}) END`);
}

/** A time on a zone's clocks, in microseconds since 1970. Null for a time that those clocks skipped. */
function localMicros(timestamp: string, zone: string | undefined): string {
  if (!zone) return `epoch_us(${timestamp})`;
  const inZone = `timezone(${quote(zone)}, _local)`;
  // A skipped time doesn't come back as it was written.
  const exists = `timezone(${quote(zone)}, ${inZone}) = _local`;
  return bind("_local", timestamp, `CASE WHEN ${exists} THEN epoch_us(${inZone}) END`);
}

/** ISO 8601 text in microseconds since 1970. Text with no offset of its own is in `zone`. */
function isoMicros(text: string, zone: string | undefined): string {
  const cast = (of: string): string => `epoch_us(TRY_CAST(${of} AS TIMESTAMPTZ))`;
  const normalised = `replace(upper(${text}), ',', '.')`;
  return `CASE WHEN ${isPlainUtc(text)} THEN ${cast(text)}
    WHEN regexp_full_match(${text}, '${day}${clock}${offset}')
      THEN coalesce(${cast(text)}, ${cast(`regexp_replace(regexp_replace(${normalised}, ' ?(UTC|GMT)', 'Z'), ' ([-+Z])', '\\1')`)})
    WHEN regexp_full_match(${text}, '${day}(?:${clock})?') THEN ${localMicros(`TRY_CAST(${normalised} AS TIMESTAMP)`, zone)} END`;
}

/** The WHEN clause for text in a column's own format. */
function formatClause(text: string, format: string, zone: string | undefined): string {
  const parsed = `try_strptime(${text}, ${quote(format)})`;
  const hasOwnZone = /%[zZ]/.test(format);
  // strptime reads the words "epoch" and "infinity" as 1900, whatever the pattern, so we require a digit.
  return `WHEN ${parsed} IS NOT NULL AND regexp_matches(${text}, '[0-9]')
    THEN ${hasOwnZone ? `epoch_us(${parsed})` : localMicros(parsed, zone)}`;
}

/** The last clauses of the CASE, for a number of units since 1970. With no `unit`, the number's size decides it. */
function epochClauses(text: string, unit: Unit | undefined): string {
  const integer = `TRY_CAST(${text} AS BIGINT)`;
  const number = `TRY_CAST(${text} AS DECIMAL(29, 9))`;
  const scaled = (of: Unit): string => `TRY_CAST(floor(${number}::DECIMAL(38, 9) * ${microsIn[of]}) AS BIGINT)`;
  // These sizes are the years 1973 to 2286 in one unit, and far outside them in every other.
  const bySize = (["s", "ms", "us", "ns"] as const).map(
    (of, at) =>
      `WHEN ${number} >= 1${"0".repeat(8 + 3 * at)} AND ${number} < 1${"0".repeat(10 + 3 * at)} THEN ${scaled(of)}`,
  );
  const wholeMs = `WHEN strlen(${text}) = 13 AND ${integer}::VARCHAR = ${text} AND ${integer} > 0 THEN ${integer} * 1000`;
  return `${unit === undefined || unit === "ms" ? wholeMs : ""}
    WHEN NOT regexp_full_match(${text}, '-?[0-9]+(\\.[0-9]+)?') THEN NULL ${unit ? `ELSE ${scaled(unit)}` : bySize.join(" ")}`;
}

/** `decodeTimestamp` for the commonest spellings alone, in far less SQL. Years are bounded by their first digit. */
export function decodePlainTimestamp(text: string, options: TimestampOptions): string {
  const { unit, format, zone } = options;
  if (format) return decodeTimestamp(text, options);
  const time = "[T ](?:[01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}(?:[.][0-9]+)?";
  const iso = `[1-8][0-9]{3}-[0-9]{2}-[0-9]{2}${time}(?:Z|[-+](?:[01][0-9]|2[0-3]):[0-5][0-9])${zone ? "" : "?"}`;
  // Each unit's number of digits, and its nanoseconds.
  const scales = { s: "10 THEN 1000000000", ms: "13 THEN 1000000", us: "16 THEN 1000", ns: "19 THEN 1" };
  const nanos = `CASE strlen(${text}) WHEN ${unit ? scales[unit] : Object.values(scales).join(" WHEN ")} END`;
  const us = `CASE WHEN ${isPlainUtc(text)} AND ${text} LIKE '____-__-__T%' AND ascii(${text}) BETWEEN 49 AND 56 THEN epoch_us(TRY_CAST(${text} AS TIMESTAMP))
    WHEN regexp_full_match(${text}, '${iso}') THEN epoch_us(TRY_CAST(${text} AS TIMESTAMPTZ))
    WHEN regexp_full_match(${text}, '[1-8][0-9]{9,18}') THEN ${text}::BIGINT * ${nanos} // 1000 END`;
  return `make_timestamptz(${floorTo(us, 1)})`;
}

function isPlainUtc(text: string): string {
  return `strlen(${text}) IN (20, 24, 27) AND ends_with(${text}, 'Z') AND NOT contains(${text}, 'T24') AND NOT contains(${text}, ' ')`;
}
