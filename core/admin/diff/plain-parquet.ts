import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import { type DataType, isNumeric, type TimestampOptions } from "../../base/schema/data-type.ts";
import { timestampRange } from "../../base/time/instant.ts";
import { floorTo } from "../../sql/floor-to.ts";
import { inRanges, parquet, quote, type Relation, sqlType } from "../../sql/text.ts";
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

type ParquetCell = Cell & {
  /** A quicker way to the value, and the condition under which it gives the same. */
  readonly bare?: { readonly value: string; readonly isSame: string };
};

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
  const scan = `${parquet([path])} AS _file(${own.map(({ value }) => value)})`;
  const rows =
    (await bareRows(task, plan, scan, cells)) ??
    (await writeRows(task, plainOrFail(plan, plainRows(plan, scan, cells), found)));
  return { rows, found, others, isCsv: false, notes: [] };
}

/** The file's own rows, if a bare cast does for every value. They then need no scratch file. */
async function bareRows(
  { sql }: SqlTask,
  plan: DiffPlan,
  scan: Relation,
  cells: ReadonlyMap<string, ParquetCell>,
): Promise<Relation | undefined> {
  const bareCells = new Map<string, Cell>();
  const conditions: string[] = [];
  for (const [name, { value, text, bare }] of cells) {
    if (!bare && text !== noText) return undefined;
    bareCells.set(name, { value: bare?.value ?? value, text: noText });
    if (bare) conditions.push(bare.isSame);
    if (plan.key.includes(name) && !plan.columns[name]?.nullable)
      conditions.push(`${bare?.value ?? value} IS NOT NULL`);
  }
  // Every value is read now, so that a damaged file is left to the reader that explains it.
  const values = [...bareCells.values()].map(({ value }) => value);
  const [[doubts] = []] = await sql.numbers(
    `SELECT count(*) FILTER (NOT (${conditions.join(" AND ") || "true"})), max(hash(${values})) FROM ${scan}`,
  );
  return doubts === 0 ? plainRows(plan, scan, bareCells) : undefined;
}

function castCell(plan: DiffPlan, { name, type, field }: Match, from: DuckDBType): ParquetCell | undefined {
  const { value } = field;
  const fromName = from.alias ?? from.toString();
  if (isNumeric(type)) return numberType.test(fromName) ? bareNumberCell(value, fromName, type) : undefined;
  if (type.kind === "timestamp") return timeCell(plan, name, value, from, type);
  const isSame =
    (type.kind === "string" && fromName === "VARCHAR") || (type.kind === "boolean" && fromName === "BOOLEAN");
  return isSame ? { value, text: noText } : undefined;
}

function bareNumberCell(value: string, from: string, to: DataType): ParquetCell {
  const cell = numberCell(value, from, to);
  if (cell.text === noText) return cell;
  const isSame = `(${value} IS NULL OR ${cell.value} IS NOT NULL)`;
  return { ...cell, bare: { value: `TRY_CAST(${value} AS ${sqlType(to)})`, isSame } };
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
  const isWhole = `${inRanges(micros, [timestampRange])} AND ${micros} % 1000 = 0`;
  const instant = from.typeId === DuckDBTypeId.TIMESTAMP_TZ ? value : `make_timestamptz(${micros})`;
  const isSame = `(${value} IS NULL OR coalesce(${isWhole}, false))`;
  const utcCell = { value: inUtc, text, bare: { value: instant, isSame } };
  switch (from.typeId) {
    case DuckDBTypeId.VARCHAR:
      return from.alias ? undefined : { value: plainTime(plan, name, value, options), text };
    case DuckDBTypeId.TIMESTAMP_TZ:
      return utcCell;
    case DuckDBTypeId.DATE:
      return zone ? { value: `timezone(${quote(zone)}, make_timestamp(epoch_us(${inUtc})))`, text } : utcCell;
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_MS:
    case DuckDBTypeId.TIMESTAMP_NS:
      return zone ? undefined : utcCell;
    default:
      return undefined;
  }
}
