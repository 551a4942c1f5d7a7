import { castSql, intAs } from "./casts.ts";
import { binary, type OperatorForms, unary } from "./forms.ts";
import { checkedTime } from "./range-checks.ts";
import { duckZoneSql } from "./zone.ts";

/** By DuckDB's names for them. */
const dateParts: Readonly<Record<string, (date: Date) => number>> = {
  year: (date) => date.getUTCFullYear(),
  month: (date) => date.getUTCMonth() + 1,
  day: (date) => date.getUTCDate(),
  isodow: (date) => date.getUTCDay() || 7,
  hour: (date) => date.getUTCHours(),
  minute: (date) => date.getUTCMinutes(),
  second: (date) => date.getUTCSeconds(),
};

export const timeOperators = {
  epochMs: {
    sql: ([time]) => `epoch_us(${time}) // 1000`,
    live: ([time], { type }) => intAs(type, time.live),
  },
  since: {
    sql: ([time, other]) => `(epoch_us(${time}) - epoch_us(${other})) // 1000`,
    live: ([time, other], { type }) =>
      intAs(
        type,
        binary<number>(time.live, other.live, (to, from) => to - from),
      ),
  },
  shift: {
    sql: ([time, ms]) => `make_timestamptz(epoch_us(${time}) + ${ms} * 1000)`,
    live: ([time, ms]) => binary<number>(time.live, ms.live, (from, by) => checkedTime(from + by)),
  },
  datePart: {
    sql: ([time, part, zone], { type, args }) =>
      castSql(type, `date_part(${part}, timezone(${args[2]?.kind === "literal" ? zone : duckZoneSql(zone)}, ${time}))`),
    live: ([time, part, zone], { type }) => {
      const partOf = dateParts[String(part.constant)];
      // Node.js and DuckDB each bring their own release of the zones' rules, and releases disagree even about this year.
      if (!partOf || (zone.constant !== "UTC" && zone.constant !== "Etc/UTC")) return undefined;
      const live = unary<number>(time.live, (ms) => partOf(new Date(checkedTime(ms))));
      return intAs(type, live);
    },
  },
} satisfies Record<string, OperatorForms>;
