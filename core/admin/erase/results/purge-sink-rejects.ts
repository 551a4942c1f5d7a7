import { conflict } from "../../../base/errors.ts";
import { allTime } from "../../../base/time/ranges.ts";
import type { SinkRejects } from "../../../catalog/entries.ts";
import { replaceSinkRejects } from "../../../catalog/job/sinks.ts";
import { schemaIn } from "../../../catalog/schemas.ts";
import { rowJson } from "../../../engine/erase/erased-rows.ts";
import { names, quote, unionAll } from "../../../sql/text.ts";
import { patchMarks, readFiles } from "../../../storage/results/read-results.ts";
import { type Attempt, attempt, type JobErasure } from "./job-erasure.ts";
import { carriedInRows } from "./remove-rows.ts";

/**
 * A delivery clears the rejects of the rows that it changes. This takes out those that the job no longer has, as past its
 * `keep`. A refused delete stays, since the sink still has that row. It gives the sinks that have such deletes.
 */
export function purgeSinkRejects(erasure: JobErasure): Promise<string[]> {
  const { name } = erasure.job;
  return attempt(erasure, async (attempt) => {
    const { snapshot, task } = attempt;
    const refusing = new Set<string>();
    for (const file of snapshot.all("sinkRejects", name)) {
      if (!(await task.scoped(() => purgeFile(erasure, attempt, file)))) continue;
      for (const sink of snapshot.all("sink", name)) if (sink.rejects?.includes(file.id)) refusing.add(sink.name);
    }
    return [...refusing];
  });
}

/** Says whether the file has a delete of an erased row. */
async function purgeFile(
  erasure: JobErasure,
  { task, snapshot, erased }: Attempt,
  entry: SinkRejects,
): Promise<boolean> {
  const job = erasure.job.name;
  const columns = schemaIn(snapshot, entry.schema);
  const rows = unionAll(await readFiles(task, snapshot, columns, [{ entry, times: [allTime] }], patchMarks));
  const found = await task.sql.table(
    unionAll([
      await erased.carrying(rows, "_id", columns, carriedInRows(erasure, erased.columns)),
      await erased.mentioning(`(FROM ${rows} WHERE _deleted)`, "_id", rowJson(columns)),
    ]),
  );
  const isFound = `_id IN (FROM ${found.name})`;
  const [[upserts = 0, deletes = 0] = []] = await task.sql.numbers(
    `SELECT count(*) FILTER (NOT _deleted), count(*) FILTER (_deleted) FROM ${rows} WHERE ${isFound}`,
  );
  if (upserts === 0) return deletes > 0;

  // The file keeps its id even with no rows left, since the process that feeds the sink names it until it next writes.
  const path = task.newPath();
  const selected = [...names(columns), "_time", "_id", ...patchMarks];
  await task.sql.run(
    `COPY (SELECT ${selected} FROM ${rows} WHERE _deleted OR NOT ${isFound}) TO ${quote(path)} (FORMAT parquet)`,
  );
  const file = await task.storeFile(path, `jobs/${job}/sink-rejects`);
  await task.catalog.commit((draft) => {
    if (draft.get("sinkRejects", entry.id, job)?.file.hash !== entry.file.hash)
      throw conflict(`The rejects of a sink of "${job}" changed while records were being erased.`);
    replaceSinkRejects(draft, job, { ...entry, rows: entry.rows - upserts, file });
  });
  return deletes > 0;
}
