import { invalid } from "../../base/errors.ts";
import { type DataType, describeType, type Schema, sameType, typeIn } from "../../base/schema/data-type.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTimes } from "../../catalog/job/seal.ts";
import { schemaIn } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { outputCellAt } from "../../operators/common/analysis/output-windows.ts";

/** The digits of the largest `int`, and of the widest decimal. */
const intDigits = 16;
const decimalDigitsMax = 38;

/** Refuses code that would lose some of a job's sealed values, or of the rows after them. */
export function checkFitsSeal(snapshot: Snapshot, job: JobSpec): void {
  const entry = jobIn(snapshot, job);
  if (!entry.seal || sealedTimes(entry).length === 0) return;
  checkWindows(job, entry.seal.to);
  checkColumns(job, entry.seal.to, schemaIn(snapshot, entry.seal.schema));
}

/** A window's row has the time of its start. One that began before the seal's end would never be published. */
function checkWindows({ name, plan }: JobSpec, to: number): void {
  const { from } = outputCellAt(plan, to);
  if (from === to) return;
  const window =
    from <= allTime.from
      ? "covers all time"
      : `has a window that starts at ${formatInstant(from)} and goes on past that`;
  throw invalid(
    `The rows of "${name}" before ${formatInstant(to)} are sealed, and this code ${window}, so its row would be lost.`,
    "Keep a window's edge at that time. Or else give the new job a name of its own, or unseal those rows first.",
  );
}

/** Stored rows are read with today's columns. */
function checkColumns(job: JobSpec, to: number, sealed: Schema): void {
  const { columns } = job.plan;
  const lost = lostColumn(sealed, columns);
  if (!lost) return;
  const [name, type] = lost;
  const now = typeIn(columns, name);
  const change = now ? `gives it the type ${describeType(now)}` : "has no such column";
  throw invalid(
    `The rows of "${job.name}" before ${formatInstant(to)} are sealed with a column "${name}" of type ${describeType(type)}, and this code ${change}.`,
    "Keep that column as it is, and add another beside it. Or else give the new job a name of its own, or unseal those rows first.",
  );
}

function lostColumn(sealed: Schema, wanted: Schema): [string, DataType] | undefined {
  return Object.entries(sealed).find(([name, type]) => !keepsValues(type, typeIn(wanted, name)));
}

function keepsValues(from: DataType, to: DataType | undefined): boolean {
  if (!to || sameType(from, to)) return to !== undefined;
  if (from.kind === "struct" && to.kind === "struct") return lostColumn(from.fields, to.fields) === undefined;
  if (from.kind === "int" && (to.kind === "bigint" || to.kind === "float")) return true;
  if (to.kind !== "decimal") return false;
  if (from.kind === "int") return to.precision - to.scale >= intDigits;
  if (from.kind !== "decimal" || to.scale < from.scale) return false;
  // A sum has the widest precision whatever its size, so a finer scale can't be held against it.
  return to.precision === decimalDigitsMax || to.precision - to.scale >= from.precision - from.scale;
}
