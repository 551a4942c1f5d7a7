import { type DataType, isNumeric, isScalar, sameType, typeIn } from "../../base/schema/data-type.ts";
import { allTime, type Range, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { rowsTable } from "../../engine/compute/tables.ts";
import { coversAllTime } from "../../operators/common/analysis/output-windows.ts";
import { decodeValue, jsonField } from "../../sql/decode/decode-value.ts";
import { jsonSql } from "../../sql/json-sql.ts";
import { ident, quote, type Relation, sqlType } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import { type Cell, noText, type OtherRows, withOtherColumns } from "./other-rows.ts";
import { numberCell } from "./plain-cells.ts";
import { checkHasKey, type DiffPlan, noSuchColumn } from "./plan-diff.ts";

/** The rows that `query` gives for a range. One that covers all time is in every range. */
export function jobRows(task: ReadTask, snapshot: Snapshot, job: JobSpec, range: Range): Promise<Relation> {
  const times = union([range], coversAllTime(job.plan) ? until(allTime.from + 1) : []);
  return readResults(task, snapshot, rowsTable(job), times);
}

/** Another job's rows, as the other side. They also keep their `_time`. */
export async function otherJobRows(
  task: ReadTask,
  snapshot: Snapshot,
  plan: DiffPlan,
  other: JobSpec,
): Promise<OtherRows> {
  const side = `"${other.name}"`;
  const own = Object.keys(other.plan.columns);
  const mapped = new Set(plan.otherNames.values());
  for (const name of mapped) if (!own.includes(name)) throw noSuchColumn(side, name, own);

  const cells = new Map<string, Cell>();
  const used = new Set<string>();
  for (const [name, type] of Object.entries(plan.columns)) {
    const otherName = plan.otherNames.get(name) ?? (mapped.has(name) ? undefined : name);
    const otherType = otherName === "_id" ? type : typeIn(other.plan.columns, otherName ?? "");
    if (otherName === undefined || !otherType) continue;
    cells.set(name, convertedCell(ident(otherName), otherType, type));
    used.add(otherName);
  }
  const found = [...cells.keys()];
  checkHasKey(plan, side, found, own);
  const source = { source: `${quote(`${other.name}, row `)} || _id`, line: "NULL", malformed: noText, time: "_time" };
  const rows = withOtherColumns(plan, await jobRows(task, snapshot, other, plan.range), cells, source);
  return {
    name: other.name,
    rows,
    found,
    others: own.filter((name) => !used.has(name)),
    hasTime: true,
    isCsv: false,
    notes: [],
  };
}

/** A value of another type is read as it would be from that job's export, so 5, 5.0 and "5" are all the int 5. */
function convertedCell(value: string, from: DataType, to: DataType): Cell {
  if (sameType(from, to)) return { value, text: noText };
  if (isNumeric(from) && isNumeric(to)) return numberCell(value, sqlType(from), to);
  const field = jsonField(jsonSql(value, from));
  // JSON has no NaN.
  const text = isNumeric(from) ? `${value}::VARCHAR` : field.text;
  return to.kind === "string" && isScalar(from)
    ? { value: text, text: noText }
    : { value: decodeValue(to, field), text };
}
