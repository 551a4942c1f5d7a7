import { invalid } from "../../base/errors.ts";
import type { TimestampOptions } from "../../base/schema/data-type.ts";
import type { Session } from "../../sql/session.ts";
import { quote } from "../../sql/text.ts";
import { type Example, firstWhere } from "./first-where.ts";
import type { Records } from "./records.ts";

export type DateOrder = "day" | "month";

// These are patterns and not strptime formats, since every part of a time may vary by itself.
const months = "january february march april may june july august september october november december".split(" ");
const month = `(${months.map((name) => `${name}|${name.slice(0, 3)}`).join("|")}|sept)\\.?`;
const day = "([0-9]{1,2})(?:st|nd|rd|th|\\.)?";
const clock = "(?:(?:T|,? +(?:at )?|:)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]+))?)? *([ap]m)?";
const offset = " *(Z|UTC|GMT)?(?:([-+][0-9]{2}):?([0-9]{2})?)?)?";
const weekday = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?";
const whole = (date: string): string => quote(`(?i)^${weekday}${date}${clock}${offset}$`);
/** A date such as 01/02/2024, which may begin with the day or with the month. */
const numeric = whole("([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{4})");
/** Dates that can be read in one way only, each with the order of its year, month and day. */
const unambiguous = [
  [whole("([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})"), "'y', 'm', 'd'"],
  [whole(`${day}[-/ ]${month}[-/, ]+([0-9]{4})`), "'d', 'm', 'y'"],
  [whole(`${month} +${day},? +([0-9]{4})`), "'m', 'd', 'y'"],
] as const;
/** A time such as 20240313T212000Z. The empty groups give it as many as the other patterns have. */
const compact = "'^([0-9]{4})([0-9]{2})([0-9]{2})T([0-9]{2})([0-9]{2})([0-9]{2})()()(Z)?()()$'";
/** What the decoder reads as it is: ISO 8601, or a count since 1970. */
const standard =
  "'[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\\.[0-9]+)?(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)?)?|[0-9]+'";

/** A time in a common format as ISO 8601, and otherwise null. It gains no offset, so the column's zone applies. */
export function toIso(text: string, order: DateOrder | undefined): string {
  const forms = [
    ...unambiguous,
    [compact, "'y', 'm', 'd'"],
    ...(order ? [[numeric, order === "day" ? "'d', 'm', 'y'" : "'m', 'd', 'y'"]] : []),
  ];
  const cases = forms.map(([pattern, date]) => {
    const parts = `regexp_extract(${text}, ${pattern}, [${date}, 'h', 'i', 's', 'f', 'half', 'utc', 'oh', 'om'])`;
    return `WHEN regexp_matches(${text}, ${pattern}) THEN list_transform([${parts}], lambda p: ${fromParts})[1]`;
  });
  return `CASE WHEN regexp_full_match(${text}, ${standard}) THEN NULL ${cases.join(" ")} END`;
}

export function looksLikeTime(text: string): string {
  const patterns = [numeric, compact, ...unambiguous.map(([pattern]) => pattern)];
  return `(${patterns.map((pattern) => `regexp_matches(${text}, ${pattern})`).join(" OR ")})`;
}

const twoDigits = (part: string): string => `lpad((${part})::VARCHAR, 2, '0')`;
const monthNumber = `coalesce(list_position([${months.map((name) => quote(name.slice(0, 3)))}], lower(p.m[:3]))::VARCHAR, p.m)`;
const hour = `CASE WHEN p.half = '' THEN p.h WHEN TRY_CAST(p.h AS INTEGER) BETWEEN 1 AND 12
  THEN (TRY_CAST(p.h AS INTEGER) % 12 + CASE WHEN lower(p.half) = 'pm' THEN 12 ELSE 0 END)::VARCHAR END`;
/** ISO 8601 text from `p`, the struct of parts that `toIso` extracts. */
const fromParts = `p.y || '-' || ${twoDigits(monthNumber)} || '-' || ${twoDigits("p.d")} || 'T' || ${twoDigits(hour)} || ':' || ${twoDigits("p.i")}
  || ':' || ${twoDigits("p.s")} || CASE WHEN p.f = '' THEN '' ELSE '.' || p.f END
  || CASE WHEN p.oh <> '' THEN p.oh || ':' || ${twoDigits("p.om")} WHEN p.utc <> '' THEN 'Z' ELSE '' END`;

/** How a message tells the user to settle a doubtful time: by giving its pattern, or if that can be done, its unit. */
export interface TimeAdvice {
  format(pattern: string): string;
  readonly unit?: string;
}

const declaring: TimeAdvice = {
  format: (pattern) => `t.timestamp({ format: "${pattern}" })`,
  unit: "t.timestamp({ unit })",
};

/** Whether a column's dates such as 01/02/2024 begin with the day, from those that can be read in one way only. */
export async function findDateOrder(
  sql: Session,
  records: Records,
  column: { readonly name: string; readonly text: string },
  { unit }: TimestampOptions,
  advice = declaring,
): Promise<{ order: DateOrder; note?: string }> {
  const part = (at: number): string => `TRY_CAST(regexp_extract(v, ${numeric}, ${at}) AS INTEGER)`;
  // This cheap test spares most values the full pattern.
  const dated = (test: string): string =>
    `CASE WHEN regexp_matches(v, '^(?:[^0-9]+)?[0-9]{1,2}[-/.]') THEN ${test} END`;
  // A number such as 2024031321 could be a date and an hour, or seconds since 1970.
  const digits =
    "regexp_full_match(v, '(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])[0-2][0-9](?:[0-5][0-9])?')";
  const [dayFirst, monthFirst, unclear, dateLike, otherwise] = await firstWhere(sql, records, column.text, [
    dated(`${part(1)} BETWEEN 13 AND 31 AND ${part(2)} BETWEEN 1 AND 12`),
    dated(`${part(2)} BETWEEN 13 AND 31 AND ${part(1)} BETWEEN 1 AND 12`),
    dated(`${part(1)} BETWEEN 1 AND 12 AND ${part(2)} BETWEEN 1 AND 12 AND ${part(1)} <> ${part(2)}`),
    digits,
    `v <> '' AND NOT ${digits}`,
  ]);
  const where = ({ text, place }: Example): string => `"${text}" on ${place}`;
  if (dateLike && !otherwise && !unit) {
    const asDate = advice.format(`%Y%m%d%H${dateLike.text.length > 10 ? "%M" : ""}`);
    throw invalid(
      `In column "${column.name}", ${where(dateLike)} could be a date's digits or a count since 1970.`,
      advice.unit ? `Say which, with ${asDate} or ${advice.unit}.` : `If it is a date, say so with ${asDate}.`,
    );
  }
  const proof = dayFirst ?? monthFirst;
  if (dayFirst && monthFirst) {
    throw invalid(
      `In column "${column.name}", ${where(dayFirst)} begins with the day, and ${where(monthFirst)} with the month.`,
      `Write them alike, or say which is meant with ${formatsFor(dayFirst.text, advice)}.`,
    );
  }
  const order = monthFirst ? "month" : "day";
  if (proof) return { order, note: `Dates in "${column.name}" begin with the ${order}, as ${where(proof)} shows.` };
  if (!unclear) return { order };
  throw invalid(
    `In column "${column.name}", the day and month of ${where(unclear)} could be swapped.`,
    `Say which comes first, with ${formatsFor(unclear.text, advice)}.`,
  );
}

/** The two options that would read a date such as this one, with the day first and with the month first. */
function formatsFor(text: string, advice: TimeAdvice): string {
  const rest = (first: string, second: string): string =>
    text
      .replace(/\d+(\D+)\d+(\D+)\d{4}/, `${first}$1${second}$2%Y`)
      .replace(/\d+:\d+/, /[ap]m/i.test(text) ? "%I:%M" : "%H:%M")
      .replace(/%M:\d+/, "%M:%S")
      .replace(/%S([.,])\d+/, "%S$1%f")
      .replace(/[ap]m/i, "%p")
      .replace(/[-+]\d\d:?\d*$/, "%z");
  return `${advice.format(rest("%d", "%m"))} or ${advice.format(rest("%m", "%d"))}`;
}
