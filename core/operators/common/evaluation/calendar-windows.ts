import { type CalendarUnit, calendarWindowAt, windowMsMax } from "../../../base/time/calendar.ts";
import { floorTo } from "../../../sql/floor-to.ts";
import type { Session } from "../../../sql/session.ts";
import { ident, quote, type Relation } from "../../../sql/text.ts";

/** One zone for all rows, or the column that has each row's. */
export type Zones = { readonly zone: string } | { readonly column: string };

/**
 * Gives each row the `_start` and `_end` of the calendar window that holds its `time`. The edges come from the function
 * that plans refreshes, and not from DuckDB, whose zone database may differ. It is called for each zone and window, and
 * DuckDB joins the rows to those.
 */
export async function assignCalendarWindows(
  sql: Session,
  unit: CalendarUnit,
  zones: Zones,
  rows: Relation,
  time: string,
): Promise<Relation> {
  const { name } = await sql.table(rows);
  const zone = "zone" in zones ? quote(zones.zone) : ident(zones.column);
  // Rows are taken in stretches about as long as a window, so each stretch meets only a few.
  const stretches = await sql.table(`(SELECT ${zone} AS _zone, min(${time}) // 1000 AS _first,
    max(${time}) // 1000 AS _last FROM ${name} GROUP BY _zone, ${floorTo(time, windowMsMax[unit])} ORDER BY _first)`);

  const edges = await sql.create(["_zone VARCHAR", "_start BIGINT", "_end BIGINT"]);
  const coveredTo = new Map<string, number>();
  for await (const page of sql.pages(stretches, ["_zone", "_first", "_last"])) {
    const windows: [string, bigint, bigint][] = [];
    for (const [each, first, last] of page as [string, bigint, bigint][]) {
      let next = Math.max(Number(first), coveredTo.get(each) ?? -Infinity);
      while (next <= Number(last)) {
        const { from, to } = calendarWindowAt(next, unit, each);
        windows.push([each, BigInt(from) * 1000n, BigInt(to) * 1000n]);
        next = to;
      }
      coveredTo.set(each, next);
    }
    await sql.append(edges, windows);
  }
  const sameZone = "zone" in zones ? "" : `${zone} = _zone AND`;
  return `(SELECT * EXCLUDE (_zone) FROM ${name} ASOF JOIN ${edges} ON ${sameZone} ${time} >= _start)`;
}
