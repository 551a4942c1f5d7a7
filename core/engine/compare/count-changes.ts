import { timestampRange } from "../../base/time/instant.ts";
import type { Session, Table } from "../../sql/session.ts";
import { inRanges, quote } from "../../sql/text.ts";
import { pairColumns, type Sides } from "./pair-rows.ts";
import type { Comparison } from "./reports.ts";

const counts = ["added", "changed", "removed"].map((change) => `count(*) FILTER (_change = '${change}')`);

/** Counts the differences that `pairRows` found. */
export async function countChanges(
  sql: Session,
  pairs: Table,
  sides: Sides,
): Promise<Omit<Comparison, "rows" | "truncated">> {
  const inColumns = pairColumns(sides).differs.map((differs) => `count(*) FILTER (${differs})`);
  const [[added = 0, changed = 0, removed = 0, ...perColumn] = []] = await sql.numbers(
    `SELECT ${[...counts, ...inColumns]} FROM ${pairs.name}`,
  );
  const byColumn = Object.keys(sides.differs)
    .map((column, at) => ({ column, changed: perColumn[at] ?? 0 }))
    .filter(({ changed }) => changed > 0);
  return { added, changed, removed, byColumn, byDay: await countByDay(sql, pairs, sides.zone) };
}

async function countByDay(sql: Session, pairs: Table, zone: string | undefined): Promise<Comparison["byDay"]> {
  const local = zone ? `timezone(${quote(zone)}, make_timestamptz(_time))` : "make_timestamp(_time)";
  // A row that covers all time has a time that no timestamp holds.
  const day = `CASE WHEN ${inRanges("_time", [timestampRange])} THEN ${local}::DATE END`;
  const days = await sql.rows(
    `SELECT day::VARCHAR, ${counts} FROM (SELECT ${day} AS day, _change FROM ${pairs.name}) GROUP BY day ORDER BY day`,
  );
  return days.map(([day, added, changed, removed]) => ({
    day: day === null ? null : String(day),
    added: Number(added),
    changed: Number(changed),
    removed: Number(removed),
  }));
}

/** How many of the differences have each label. */
export async function countLabels(sql: Session, pairs: Table): Promise<Record<string, number>> {
  const labels = await sql.rows(
    `SELECT _label, count(*) FROM ${pairs.name} WHERE _label IS NOT NULL GROUP BY _label ORDER BY _label`,
  );
  return Object.fromEntries(labels.map(([label, count]) => [label, Number(count)]));
}
