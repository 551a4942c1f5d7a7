import { type DataType, isScalar, type Schema } from "../../base/schema/data-type.ts";
import type { MemoryBudget } from "../../storage/memory-budget.ts";

/** What DuckDB's hash table takes for each row beside its values, and the share of DuckDB's memory that it may fill. */
const rowOverheadBytes = 48;
const memoryShare = 0.6;
/** Each part reads both sides again, so past this many it is cheaper to let the join spill. */
const partsMax = 8;

function bytesOf(type: DataType): number {
  if (!isScalar(type)) return 96;
  return type.kind === "string" ? 32 : 8;
}

/** How many parts to join some rows in, so that each fits in memory. A join that spills takes about half as long again. */
export function partsFor(memory: MemoryBudget, columns: Schema, rows: number): number {
  const rowBytes = Object.values(columns).reduce((sum, type) => sum + bytesOf(type), rowOverheadBytes);
  return Math.min(Math.max(Math.ceil((rows * rowBytes) / (memory.queryBytes * memoryShare)), 1), partsMax);
}
