import { timesOfRows } from "../../base/live/signed-rows.ts";
import type { SignedRow } from "../../base/live/values.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import type { InlineFile } from "../../catalog/entries.ts";
import { appendToChangelog } from "../../catalog/job/changelog.ts";
import type { ChangelogEntry } from "../../catalog/job/entries.ts";
import type { QueuedChanges } from "../../catalog/job/outbox.ts";
import { isStored } from "../../catalog/objects.ts";
import { noteSchema, schemaId } from "../../catalog/schemas.ts";
import type { Draft } from "../../catalog/snapshot.ts";
import type { Relation } from "../../sql/text.ts";
import { bytesOfInlineFile, inlineFileOf } from "../cache/inline-file.ts";
import { encodeRows, writePages } from "../parquet/row-pages.ts";
import type { SqlTask } from "../tasks/task.ts";
import type { ResultTable } from "./read-results.ts";

/** A changelog entry before its commit has given it a revision. */
export interface EncodedPatch extends Omit<ChangelogEntry, "revision"> {
  readonly columns: Schema;
}

/**
 * The rows of the entries that this process has made for sinks, so that a delivery needn't read them back. They are let go
 * with their entry.
 */
const rowsInMemory = new WeakMap<InlineFile, readonly SignedRow[]>();

/** Encodes a patch of one table, which must have at least one row. */
export function encodePatch(id: string, table: ResultTable, rows: readonly SignedRow[]): EncodedPatch {
  const bytes = encodeRows(table.columns, rows);
  return {
    id,
    table: table.name,
    kind: "patch",
    ranges: timesOfRows(rows),
    cut: false,
    rows: rows.length,
    schema: schemaId(table.columns),
    file: inlineFileOf(bytes),
    columns: table.columns,
  };
}

export function listPatch(draft: Draft, job: string, { columns, ...patch }: EncodedPatch, revision: number): void {
  noteSchema(draft, columns);
  appendToChangelog(draft, job, { ...patch, revision });
}

export function keepRowsInMemory({ file }: EncodedPatch, rows: readonly SignedRow[]): void {
  rowsInMemory.set(file, rows);
}

export function rowsKeptInMemory({ file }: QueuedChanges): readonly SignedRow[] | undefined {
  return isStored(file) ? undefined : rowsInMemory.get(file);
}

/** Some entries as one Parquet file, with a patch's marks. DuckDB reads their pages as they are. */
export function readChangelog(task: SqlTask, columns: Schema, entries: readonly ChangelogEntry[]): Relation {
  const pages = entries.map(({ file, revision }) => ({ bytes: bytesOfInlineFile(file), order: revision }));
  return `(SELECT *, _sign < 0 AS _deleted FROM ${writePages(task.newPath(), columns, pages)})`;
}
