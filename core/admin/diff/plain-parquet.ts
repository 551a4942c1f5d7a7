import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import { isNumeric, type TimestampOptions } from "../../base/schema/data-type.ts";
import { timestampRange } from "../../base/time/instant.ts";
import { floorTo } from "../../sql/expr-sql.ts";
import { ident, inRanges, parquet, quote } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import type { Match } from "../import/match-columns.ts";
import { folderFields, type InputFile } from "../import/read-file.ts";
import type { FileField } from "../import/records.ts";
import { type FileRows, writeRows } from "./file-rows.ts";
import { matchFields } from "./match-fields.ts";
import { type Cell, noText } from "./other-rows.ts";
import { numberCell, plainCell, plainTime } from "./plain-cells.ts";
import { hasWholeKey, plainOrFail, plainRows } from "./plain-rows.ts";
import type { DiffPlan } from "./plan-diff.ts";
import { windowZoneOf } from "./window-dates.ts";

/** A 32-bit float is not among them, since it stands for its shortest digits and not for what a cast makes of it. */
const numberType = /^(U?(TINYINT|SMALLINT|INTEGER|BIGINT)|DOUBLE|DECIMAL\(.*)$/;

/** A cell that takes long to work out is worked out once, and written to a scratch file. */
type ParquetCell = Cell & { readonly isCostly?: boolean };

/**
 * Reads Parquet in place, if each column has a type that is near enough to the job's to be cast. For any other file it
 * gives undefined, or its statement fails.
 */
export async function readPlainParquet(
  task: SqlTask,
  plan: DiffPlan,
  file: InputFile,
  path: string,
): Promise<FileRows | undefined> {
  const shape = await task.sql.run(`FROM ${parquet([path])} LIMIT 0`);
  const own = shape
    .columnNames()
    .map((name, at): FileField => ({ name, value: `_c${at}`, text: `_c${at}`, kind: "typed" }));
  const { matches, others } = matchFields(plan, { fields: [...own, ...folderFields(file, { fields: own })] });
  const found = matches.map(({ name }) => name);
  if (!hasWholeKey(plan, found)) return undefined;

  const cells = new Map<string, ParquetCell>();
  for (const match of matches) {
    const at = own.indexOf(match.field);
    const cell = at < 0 ? plainCell(plan, match, true) : castCell(plan, match, shape.columnType(at));
    if (!cell) return undefined;
    cells.set(match.name, cell);
  }
  const rows = plainRows(plan, `${parquet([path])} AS _file(${own.map(({ value }) => value)})`, cells);
  const checked = plainOrFail(plan, rows, found);
  const read = { found, others, isCsv: false, notes: [] };
  if ([...cells.values()].some(({ isCostly }) => isCostly)) return { ...read, rows: await writeRows(task, checked) };
  // Every value is read now, so that a damaged file is left to the reader that explains it.
  await task.sql.run(`SELECT max(_line), max(hash(${found.map(ident)})) FROM ${checked}`);
  return { ...read, rows };
}

function castCell(plan: DiffPlan, { name, type, field }: Match, from: DuckDBType): ParquetCell | undefined {
  const { value } = field;
  const fromName = from.alias ?? from.toString();
  if (isNumeric(type)) return numberType.test(fromName) ? numberCell(value, fromName, type) : undefined;
  if (type.kind === "timestamp") return timeCell(plan, name, value, from, type);
  const isSame =
    (type.kind === "string" && fromName === "VARCHAR") || (type.kind === "boolean" && fromName === "BOOLEAN");
  return isSame ? { value, text: noText } : undefined;
}

function timeCell(
  plan: DiffPlan,
  name: string,
  value: string,
  from: DuckDBType,
  options: TimestampOptions,
): ParquetCell | undefined {
  const zone = options.zone ?? windowZoneOf(plan, name);
  const text = `${value}::VARCHAR`;
  const micros = `epoch_us(${value})`;
  const inUtc = `CASE WHEN ${inRanges(micros, [timestampRange])} THEN make_timestamptz(${floorTo(micros, 1)}) END`;
  switch (from.typeId) {
    case DuckDBTypeId.VARCHAR:
      return from.alias ? undefined : { value: plainTime(plan, name, value, options), text, isCostly: true };
    case DuckDBTypeId.TIMESTAMP_TZ:
      return { value: inUtc, text };
    case DuckDBTypeId.DATE:
      if (!zone) return { value: inUtc, text };
      return { value: `timezone(${quote(zone)}, make_timestamp(epoch_us(${inUtc})))`, text, isCostly: true };
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_MS:
    case DuckDBTypeId.TIMESTAMP_NS:
      return zone ? undefined : { value: inUtc, text };
    default:
      return undefined;
  }
}
