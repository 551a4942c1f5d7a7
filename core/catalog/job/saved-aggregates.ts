import type { Schema } from "../../base/schema/data-type.ts";
import { allTime, since, union } from "../../base/time/ranges.ts";
import { noteSchema } from "../schemas.ts";
import type { Draft } from "../snapshot.ts";
import type { Coverage, JobEntry, Layer, SavedAggregate, TableName } from "./entries.ts";
import { cutTable, listLayer } from "./layers.ts";
import type { JobVersion } from "./transitions.ts";
import { invalidateResults, replaceSavedAggregates } from "./transitions.ts";

// An aggregate over all time saves the partials of its records in the very commit in which they expire. So in any one
// snapshot, each record is either in the archive or in the saved partials, and never in both.

export function savedPartialsTable(key: string): TableName {
  return `saved.${key}`;
}

/** The rejects that the steps before the aggregate made of those records. */
export function savedRejectsTable(key: string): TableName {
  return `saved-rejects.${key}`;
}

export function isSavedTable(table: TableName): boolean {
  return table.startsWith("saved");
}

/** Whether results at a coverage may lack records that only saved partials now have. No batch tells of those. */
export function isBehindSaved({ saved }: Pick<JobEntry, "saved">, { stamp }: Coverage): boolean {
  return saved !== undefined && Object.values(saved).some(({ readTo }) => readTo > stamp);
}

/** New files of one aggregate, stored and not yet listed. */
export interface SavedFiles {
  readonly layers: readonly Layer[];
  readonly schemas: readonly Schema[];
  /** They replace the pieces from this number on, which have been merged into them. */
  readonly replacesFrom: number;
}

export function listSaved(draft: Draft, job: JobVersion, key: string, saved: SavedAggregate, files: SavedFiles): void {
  cutTable(draft, job.name, savedPartialsTable(key), since(files.replacesFrom));
  for (const schema of files.schemas) noteSchema(draft, schema);
  for (const layer of files.layers) listLayer(draft, job.name, layer);
  const entry = draft.get("job", job.name);
  const all = { ...entry?.saved, [key]: saved };
  replaceSavedAggregates(draft, job.name, all);
  // Expiry doesn't wait for views, so one that is idle may never have taken these records in.
  const behind = entry?.slices.filter(({ coverage }) => coverage && isBehindSaved({ saved: all }, coverage)) ?? [];
  if (behind.length > 0) invalidateResults(draft, job, union(behind));
}

/** Deletes what an aggregate has saved. Results that need its expired records become a gap. */
export function dropSaved(draft: Draft, job: string, key: string): void {
  for (const table of [savedPartialsTable(key), savedRejectsTable(key)]) cutTable(draft, job, table, [allTime]);
  const rest = Object.entries(draft.get("job", job)?.saved ?? {}).filter(([other]) => other !== key);
  replaceSavedAggregates(draft, job, rest.length > 0 ? Object.fromEntries(rest) : undefined);
}

/** For a table that has lost a file. The rest of an aggregate's partials would give wrong totals with no sign of it. */
export function dropSavedIn(draft: Draft, job: string, table: TableName): void {
  const key = Object.keys(draft.get("job", job)?.saved ?? {}).find((each) => savedPartialsTable(each) === table);
  if (key !== undefined) dropSaved(draft, job, key);
}
