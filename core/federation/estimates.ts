import type { DataType, Schema } from "../base/schema/data-type.ts";
import type { AggregateStep } from "../operators/aggregate/step.ts";
import type { JoinStep } from "../operators/join/step.ts";
import type { Chain } from "./messages.ts";

// The catalogs know how many records there are. The rest is rules of thumb, which only have to rank three choices.

/** A row's time and id. */
const markBytes = 44;

function bytesOf(type: DataType): number {
  if (type.kind === "struct") return Object.values(type.fields).reduce((sum, field) => sum + bytesOf(field), 0);
  if (type.kind === "list") return 4 * bytesOf(type.item);
  return { string: 16, json: 64, decimal: 16, boolean: 1 }[type.kind as string] ?? 8;
}

export function rowBytes(columns: Schema): number {
  return markBytes + bytesOf({ kind: "struct", fields: columns, nullable: false });
}

/** An equality keeps a tenth, and any other filter a third. */
export function rowsAfter(rows: number, steps: Chain): number {
  return steps.reduce(
    (left, step) =>
      "where" in step ? left / (step.where.kind === "call" && step.where.operator === "eq" ? 10 : 3) : left,
    rows,
  );
}

/** As if one side's keys were unique, and the other's all among them. */
export function joinedRows({ type, pick }: JoinStep, left: number, right: number): number {
  return type === "left" || pick !== "all" ? left : Math.max(left, right);
}

/** A group is taken to have twenty rows, or a hundred if it covers all time. */
export function partialsBytes({ window, columns }: AggregateStep, rows: number): number {
  return (rows / (window.kind === "all" ? 100 : 20)) * (24 + 1.5 * (rowBytes(columns) - markBytes));
}
