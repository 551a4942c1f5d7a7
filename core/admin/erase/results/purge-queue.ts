import { conflict } from "../../../base/errors.ts";
import { allTime, intersect, type Ranges, since, union, until } from "../../../base/time/ranges.ts";
import { deliveredRevision, isChangelogEntry, removeFromChangelog } from "../../../catalog/job/changelog.ts";
import {
  changesAfter,
  isFromRerun,
  listOutboxEntry,
  type QueuedChanges,
  retireOutboxEntry,
} from "../../../catalog/job/outbox.ts";
import { jobIn } from "../../../catalog/job/read.ts";
import { schemaIn } from "../../../catalog/schemas.ts";
import type { Draft, Snapshot } from "../../../catalog/snapshot.ts";
import { rowJson } from "../../../engine/erase/erased-rows.ts";
import { differences } from "../../../sql/differences.ts";
import { during, inRanges, names, type Relation, unionAll } from "../../../sql/text.ts";
import { patchMarks, readFiles, readResults } from "../../../storage/results/read-results.ts";
import { storeOutboxEntry, writeResults } from "../../../storage/results/write-results.ts";
import { bucketsOf } from "../../../storage/source/measure.ts";
import { type Attempt, attempt, type JobErasure } from "./job-erasure.ts";
import { carriedInRows } from "./remove-rows.ts";

/**
 * Takes what was made of erased records out of the changes that a job's sinks have yet to take, up to a revision. So an
 * effect that is behind is never called with them. `times` are those at which rows may have come from such records.
 */
export async function purgeQueue(erasure: JobErasure, times: Ranges, through: number): Promise<void> {
  const { name } = erasure.job;
  const seen = new Set<string>();
  await attempt(erasure, async (attempt) => {
    const { snapshot, task } = attempt;
    // An entry that results still need is not rewritten. It is at other times, or its rows count as they are.
    const waiting = changesAfter(snapshot, name, deliveredRevision(snapshot, name)).filter(
      (entry) => !seen.has(entry.id) && !(isChangelogEntry(entry) && entry.ranges.length > 0),
    );
    for (const entry of waiting.filter((each) => each.revision <= through || !isChangelogEntry(each))) {
      await task.scoped(() => purgeEntry(erasure, attempt, entry, times));
      seen.add(entry.id);
    }
  });
}

/** The last revision that every sink which holds rows has taken. A sink that the config lacks may be one. */
function takenByTables({ job }: JobErasure, snapshot: Snapshot): number {
  const isEffect = (name: string): boolean => job.code?.sinks.find((sink) => sink.name === name)?.reruns === false;
  const tables = snapshot.all("sink", job.name).filter(({ name }) => !isEffect(name));
  return Math.min(...tables.map(({ cursor }) => cursor.revision));
}

async function purgeEntry(erasure: JobErasure, attempt: Attempt, entry: QueuedChanges, times: Ranges): Promise<void> {
  const { task, snapshot } = attempt;
  const job = erasure.job.name;
  const isOnlyForEffects = entry.revision <= takenByTables(erasure, snapshot);
  const table = { job, name: "rows", columns: schemaIn(snapshot, entry.schema) } as const;
  // No effect takes a re-run's changes.
  const isUnwanted = isOnlyForEffects && isFromRerun(entry);
  const kept = isUnwanted ? undefined : await changesToKeep(erasure, attempt, entry, times, isOnlyForEffects);
  if (!kept && !isUnwanted) return;

  const written = kept === undefined ? undefined : await writeResults(task, table.columns, kept, "patch");
  const next = written && (await storeOutboxEntry(task, table, written, isFromRerun(entry)));
  await task.catalog.commit((draft) => {
    // A run may have packed it with others, and the next try finds that file. Or every sink has taken it.
    if (!unlist(draft, job, entry)) throw conflict(`The sinks of "${job}" moved on while records were being erased.`);
    if (next) listOutboxEntry(draft, job, { ...next, revision: entry.revision });
  });
}

function unlist(draft: Draft, job: string, entry: QueuedChanges): boolean {
  if (!draft.get(isChangelogEntry(entry) ? "changelog" : "outbox", entry.id, job)) return false;
  if (isChangelogEntry(entry)) removeFromChangelog(draft, job, entry);
  else retireOutboxEntry(draft, job, entry);
  return true;
}

/**
 * An entry's changes, or undefined if all stay as they are. A new row at those times takes its present values, and is
 * dropped if it has gone. A delete holds the old row, but a table needs it, so only effects go without.
 */
async function changesToKeep(
  erasure: JobErasure,
  { task, snapshot, erased }: Attempt,
  entry: QueuedChanges,
  times: Ranges,
  isOnlyForEffects: boolean,
): Promise<Relation | undefined> {
  const { job } = erasure;
  const columns = schemaIn(snapshot, entry.schema);
  const stored = unionAll(await readFiles(task, snapshot, columns, [{ entry, times: [allTime] }], patchMarks));
  const { name: changes } = await task.sql.table(`(SELECT *, row_number() OVER () AS _key FROM ${stored})`);
  const { keptFrom } = jobIn(snapshot, job);
  const known = intersect(times, since(keptFrom));
  const upserts = `(FROM ${changes} WHERE NOT _deleted AND ${inRanges("_time", known)})`;
  const upsertTimes = intersect(known, union(await bucketsOf(task.sql, `(SELECT _time AS t FROM ${upserts})`)));
  const present = await readResults(task, snapshot, { job: job.name, name: "rows", columns }, upsertTimes);
  const differs = ["b._id IS NULL", ...differences(columns, "a", "b", 0)].join(" OR ");
  const outdated = await task.sql.table(
    `(SELECT a._key, a._deleted, a._order, b.* FROM ${upserts} a LEFT JOIN ${present} b ON a._id = b._id WHERE ${differs})`,
  );

  // Rows that have passed the job's `keep` can't be compared with anything.
  const pastKeep = during(`(FROM ${changes} WHERE NOT _deleted)`, until(keptFrom));
  const deletes = `(FROM ${changes} WHERE _deleted AND ${isOnlyForEffects})`;
  const dropped = await task.sql.table(
    unionAll([
      `(SELECT _key FROM ${outdated.name})`,
      await erased.carrying(unionAll([pastKeep, deletes]), "_key", columns, carriedInRows(erasure, erased.columns)),
      await erased.mentioning(during(deletes, times), "_key", rowJson(columns)),
    ]),
  );
  if (dropped.rows === 0) return undefined;
  const selected = [...names(columns), "_time", "_id", ...patchMarks];
  return unionAll([
    `(SELECT ${selected} FROM ${changes} ANTI JOIN ${dropped.name} USING (_key))`,
    `(SELECT ${selected} FROM ${outdated.name} WHERE _id IS NOT NULL)`,
  ]);
}
