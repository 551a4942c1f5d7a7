import { type DataType, isScalar, type Schema } from "../../base/schema/data-type.ts";
import type { Session } from "../../sql/session.ts";
import { ident, quote, sqlType } from "../../sql/text.ts";
import type { MemoryBudget } from "../../storage/memory-budget.ts";
import type { Side } from "./pair-rows.ts";

/** What DuckDB's hash table takes for each row beside its values, and the share of DuckDB's memory that it may fill. */
const rowOverheadBytes = 48;
const memoryShare = 0.6;
/** Each part may read both sides again, so past this many it is cheaper to let the join spill. */
const partsMax = 8;
/** About how many rows the bounds between parts are chosen from. */
const sampleRows = 20_000;

function bytesOf(type: DataType): number {
  if (!isScalar(type)) return 96;
  return type.kind === "string" ? 32 : 8;
}

function countParts(memory: MemoryBudget, columns: Schema, rows: number): number {
  const rowBytes = Object.values(columns).reduce((sum, type) => sum + bytesOf(type), rowOverheadBytes);
  return Math.min(Math.ceil((rows * rowBytes) / (memory.queryBytes * memoryShare)), partsMax);
}

/**
 * Conditions that divide all keys among parts whose joins each fit in memory, going by one side, which has `count` rows.
 * A join that spills takes half as long again. Ranges are better than hashes, since they let a scan skip rows.
 */
export async function joinParts(
  { sql, memory }: { readonly sql: Session; readonly memory: MemoryBudget },
  side: Side,
  key: readonly string[],
  count: number,
): Promise<string[]> {
  const parts = countParts(memory, side.columns, count);
  if (parts <= 1 || key.length === 0) return ["true"];
  const ranges = await rangeParts(sql, side, key, count, parts);
  return ranges ?? Array.from({ length: parts }, (_, part) => `hash(${key.map(ident)}) % ${parts} = ${part}`);
}

/** Undefined unless the key has a time or an integer with enough different values. */
async function rangeParts(
  sql: Session,
  { rows, columns }: Side,
  key: readonly string[],
  count: number,
  parts: number,
): Promise<string[] | undefined> {
  const isOrdered = ({ kind }: DataType): boolean => kind === "timestamp" || kind === "int" || kind === "bigint";
  const [name, type] = Object.entries(columns).find(([name, type]) => key.includes(name) && isOrdered(type)) ?? [];
  if (name === undefined || type === undefined) return undefined;
  const column = ident(name);
  const shares = Array.from({ length: parts }, (_, part) => part / parts);
  const sample = `(SELECT ${column} FROM ${rows} USING SAMPLE ${Math.min((100 * sampleRows) / count, 100)}% (bernoulli, 1))`;
  const starts = await sql.rows(`SELECT unnest(quantile_disc(${column}, [${shares}]))::VARCHAR FROM ${sample}`);
  if (new Set(starts.flat()).size < parts) return undefined;
  const bounds = starts.slice(1).map(([start]) => `${quote(String(start))}::${sqlType(type)}`);
  return shares.map((_, part) => {
    if (part === 0) return `(${column} < ${bounds[0]} OR ${column} IS NULL)`;
    const from = `${column} >= ${bounds[part - 1]}`;
    return part === parts - 1 ? from : `${from} AND ${column} < ${bounds[part]}`;
  });
}
