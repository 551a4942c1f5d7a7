import type { TimestampOptions } from "../../../base/schema/data-type.ts";
import { timestampRange } from "../../../base/time/instant.ts";
import { floorTo } from "../../../sql/expr-sql.ts";
import { bind, micros, quote } from "../../../sql/text.ts";

const day = "[0-9]{4}-[0-9]{2}-[0-9]{2}";
const clock = "[Tt ](?:[01]?[0-9]|2[0-3]):[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?";
const offset = " ?(?:[Zz]|UTC|GMT|[-+](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?)";
const microsIn = { s: "1000000", ms: "1000", us: "1", ns: "0.001" } as const;

/** Text or a number as an instant, or null. DuckDB's cast alone would take hour 24, +99:00, or "EST" as a zone. */
export function decodeTimestamp(text: string, { unit, format, zone }: TimestampOptions): string {
  // A time that the zone's clocks skipped doesn't come back as it was written.
  const inZone = `timezone(${quote(zone ?? "UTC")}, _local)`;
  const exists = `timezone(${quote(zone ?? "UTC")}, ${inZone}) = _local`;
  const local = (timestamp: string): string =>
    zone ? bind("_local", timestamp, `CASE WHEN ${exists} THEN epoch_us(${inZone}) END`) : `epoch_us(${timestamp})`;
  const cast = (of: string): string => `epoch_us(TRY_CAST(${of} AS TIMESTAMPTZ))`;
  const tidy = `replace(upper(${text}), ',', '.')`;
  const iso = `CASE WHEN ${isPlainUtc(text)} THEN ${cast(text)}
    WHEN regexp_full_match(${text}, '${day}${clock}${offset}')
      THEN coalesce(${cast(text)}, ${cast(`regexp_replace(regexp_replace(${tidy}, ' ?(UTC|GMT)', 'Z'), ' ([-+Z])', '\\1')`)})
    WHEN regexp_full_match(${text}, '${day}(?:${clock})?') THEN ${local(`TRY_CAST(${tidy} AS TIMESTAMP)`)} END`;
  const integer = `TRY_CAST(${text} AS BIGINT)`;
  const number = `TRY_CAST(${text} AS DECIMAL(29, 9))`;
  const scaled = (of: keyof typeof microsIn): string =>
    `TRY_CAST(floor(${number}::DECIMAL(38, 9) * ${microsIn[of]}) AS BIGINT)`;
  // These sizes are the years 1973 to 2286 in one unit, and far outside them in every other.
  const bySize = (["s", "ms", "us", "ns"] as const).map(
    (of, at) =>
      `WHEN ${number} >= 1${"0".repeat(8 + 3 * at)} AND ${number} < 1${"0".repeat(10 + 3 * at)} THEN ${scaled(of)}`,
  );
  const wholeMs = `WHEN strlen(${text}) = 13 AND ${integer}::VARCHAR = ${text} AND ${integer} > 0 THEN ${integer} * 1000`;
  const parsed = `try_strptime(${text}, ${quote(format ?? "")})`;
  // strptime reads the words "epoch" and "infinity" as 1900, whatever the pattern.
  const formatted = `WHEN ${parsed} IS NOT NULL AND regexp_matches(${text}, '[0-9]')
    THEN ${/%[zZ]/.test(format ?? "") ? `epoch_us(${parsed})` : local(parsed)}`;
  // Digits that fail a pattern such as %Y%m%d%H are a bad date, and not seconds since 1970.
  const epoch = `${unit === undefined || unit === "ms" ? wholeMs : ""}
    WHEN NOT regexp_full_match(${text}, '-?[0-9]+(\\.[0-9]+)?') THEN NULL ${unit ? `ELSE ${scaled(unit)}` : bySize.join(" ")}`;
  const time = `CASE ${format ? formatted : ""} WHEN ${text} LIKE '____-__-__%' THEN ${iso} ${format && !unit ? "" : epoch} END`;
  const inRange = `_us >= ${micros(timestampRange.from)} AND _us < ${micros(timestampRange.to)}`;
  return bind("_us", time, `CASE WHEN ${inRange} THEN make_timestamptz(${floorTo("_us", 1)}) END`);
}

/** The same for the commonest spellings alone, in far less SQL. Years are bounded by their first digit. */
export function decodePlainTimestamp(text: string, options: TimestampOptions): string {
  const { unit, format, zone } = options;
  if (format) return decodeTimestamp(text, options);
  const time = "[T ](?:[01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}(?:[.][0-9]+)?";
  const iso = `[1-8][0-9]{3}-[0-9]{2}-[0-9]{2}${time}(?:Z|[-+](?:[01][0-9]|2[0-3]):[0-5][0-9])${zone ? "" : "?"}`;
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
