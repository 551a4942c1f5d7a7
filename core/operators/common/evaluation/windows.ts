import { allTime } from "../../../base/time/ranges.ts";
import { floorTo } from "../../../sql/floor-to.ts";
import type { Session } from "../../../sql/session.ts";
import { micros, partitionBy, type Relation } from "../../../sql/text.ts";
import { zoneColumnOf } from "../row-zones.ts";
import type { Grouping } from "../step-shapes.ts";
import { assignCalendarWindows } from "./calendar-windows.ts";

/** Gives each row the `_start` and `_end` of each window that holds its `time`, once for each. */
export async function assignWindows(
  sql: Session,
  { window, keys }: Grouping,
  rows: Relation,
  time: string,
): Promise<Relation> {
  switch (window.kind) {
    case "all":
      return `(SELECT *, ${micros(allTime.from)} AS _start, ${micros(allTime.to)} AS _end FROM ${rows})`;
    case "own":
      return `(SELECT *, ${time} AS _start, ${time} AS _end FROM ${rows})`;
    case "fixed": {
      const { widthMs, stepMs } = window;
      const first = floorTo(`${time} - ${micros(widthMs - stepMs)}`, stepMs);
      const start =
        widthMs === stepMs ? floorTo(time, stepMs) : `unnest(range(${first}, ${time} + 1, ${micros(stepMs)}))`;
      return `(SELECT *, _start + ${micros(widthMs)} AS _end FROM (SELECT *, ${start} AS _start FROM ${rows}))`;
    }
    case "calendar":
      return assignCalendarWindows(sql, window.unit, { zone: window.zone }, rows, time);
    case "rowCalendar":
      return assignCalendarWindows(sql, window.unit, { column: zoneColumnOf(window) }, rows, time);
    case "session":
      return assignSessions(window.gapMs, keys, rows, time, time);
  }
}

/**
 * A row opens a session if it is its key's first, or comes at least the gap after the one before. A row may stand for several
 * of one session, from its `time` to its `lastTime`, so long as no other row of its key lies between those.
 */
export function assignSessions(
  gapMs: number,
  keys: readonly string[],
  rows: Relation,
  time: string,
  lastTime: string,
): Relation {
  const gap = micros(gapMs);
  const inOrder = `${partitionBy(keys)} ORDER BY ${time}`;
  const opened = `(SELECT *, coalesce(${time} - lag(${lastTime}) OVER (${inOrder}) >= ${gap}, true) AS _opens FROM ${rows})`;
  const started = `(SELECT * EXCLUDE (_opens), max(CASE WHEN _opens THEN ${time} END) OVER (${inOrder}) AS _start FROM ${opened})`;
  return `(SELECT *, max(${lastTime}) OVER (${partitionBy([...keys, "_start"])}) + ${gap} AS _end FROM ${started})`;
}

/** Turns `_start` and `_end` into the columns that users see. */
export const windowColumns = ['make_timestamptz(_start) AS "windowStart"', 'make_timestamptz(_end) AS "windowEnd"'];
