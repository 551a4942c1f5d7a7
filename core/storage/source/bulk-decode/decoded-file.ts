import type { Schema } from "../../../base/schema/data-type.ts";
import { parquet, type Relation } from "../../../sql/text.ts";
import type { ParquetColumn } from "../../parquet/footer.ts";
import { layoutOf } from "../../parquet/row-layout.ts";
import { isFlat, segmentLeaf } from "../../parquet/segment-scalars.ts";
import { positions } from "../decode/decode-sql.ts";
import { positionColumns } from "../spool/raw-chunks.ts";

/** What the bulk decoder made of a message. Only a `row` has values. */
export const outcomes = { row: 0, tombstone: 1, doubtful: 2 } as const;

/** DuckDB gives each row group to one thread, so a large file needs several. */
const groupRowsMax = 61_440;
/** A group's values are in memory together, and even a null takes room there. */
const groupValuesMax = 1024 * 1024;

export function groupRowsMaxOf(columns: Schema): number {
  return Math.min(Math.ceil(groupValuesMax / Object.keys(columns).length), groupRowsMax);
}

/** The file has a row for every message. Its scalars are as a segment has them. */
export function decodedColumns(columns: Schema): ParquetColumn[] {
  const outcome: ParquetColumn = { name: "_outcome", type: "INT32", repetition: "required" };
  const types = Object.values(columns);
  const own = layoutOf(columns).columns.map((column, at) => {
    const type = types[at];
    return type && isFlat(type) ? segmentLeaf(column.name, type) : column;
  });
  return [...own, outcome, ...positionColumns];
}

/** The bulk decoder's file, as SQL. */
export interface DecodedRows {
  /** Every message in order, with the stream's columns, a position, `_dead`, and `_isDoubtful` if SQL must decode it. */
  readonly relation: Relation;
  readonly doubtful: number;
}

export function decodedRows(columns: Schema, path: string, doubtful: number): DecodedRows {
  const marks = [`_outcome = ${outcomes.tombstone} AS _dead`, `_outcome = ${outcomes.doubtful} AS _isDoubtful`];
  return {
    relation: `(SELECT ${[...layoutOf(columns).selected, ...positions, ...marks]} FROM ${parquet([path])})`,
    doubtful,
  };
}
