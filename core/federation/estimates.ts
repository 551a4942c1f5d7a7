import type { DataType, Schema } from "../base/schema/data-type.ts";
import type { AggregateStep } from "../operators/aggregate/step.ts";
import type { JoinStep } from "../operators/join/step.ts";
import type { Chain } from "./messages.ts";

// Estimates the bytes that a query moves between sites. The catalogs know how many records there are. The rest is rules
// of thumb, which only have to rank the three places where a join can run.

const timeAndIdBytes = 44;
const valueBytes = { string: 16, json: 64, decimal: 16, boolean: 1, int: 8, bigint: 8, float: 8, timestamp: 8 };
const itemsPerList = 4;

/** A filter keeps one row in this many. */
const rowsPerMatch = { equality: 10, other: 3 };
const rowsPerGroup = { windowed: 20, allTime: 100 };

/** What a row of partial aggregates takes beside its columns. */
const partialsOverheadBytes = 24;
/** Partial aggregates are wider than their results: an average, for one, travels as a sum and a count. */
const partialsWidthFactor = 1.5;

function bytesOf(type: DataType): number {
  if (type.kind === "struct") return columnBytes(type.fields);
  if (type.kind === "list") return itemsPerList * bytesOf(type.item);
  return valueBytes[type.kind];
}

function columnBytes(columns: Schema): number {
  return Object.values(columns).reduce((sum, type) => sum + bytesOf(type), 0);
}

export function rowBytes(columns: Schema): number {
  return timeAndIdBytes + columnBytes(columns);
}

/** How many rows are left after a chain's filters. */
export function rowsAfter(rows: number, steps: Chain): number {
  let left = rows;
  for (const step of steps) {
    if (!("where" in step)) continue;
    const isEquality = step.where.kind === "call" && step.where.operator === "eq";
    left /= isEquality ? rowsPerMatch.equality : rowsPerMatch.other;
  }
  return left;
}

/** Assumes that one side's keys are unique, and that the other side's are nearly all among them. */
export function joinedRows({ type, pick }: JoinStep, left: number, right: number): number {
  if (type === "anti") return left / rowsPerMatch.equality;
  return type === "left" || pick !== "all" ? left : Math.max(left, right);
}

/** The size of the partial aggregates of this many input rows. */
export function partialsBytes({ window, columns }: AggregateStep, rows: number): number {
  const groups = rows / (window.kind === "all" ? rowsPerGroup.allTime : rowsPerGroup.windowed);
  return groups * (partialsOverheadBytes + partialsWidthFactor * columnBytes(columns));
}
