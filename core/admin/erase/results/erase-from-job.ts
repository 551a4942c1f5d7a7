import { messageOf } from "../../../base/errors.ts";
import { allTime, intersect, type Ranges, union } from "../../../base/time/ranges.ts";
import { restartReruns } from "../../../catalog/cluster/reruns.ts";
import type { TableName } from "../../../catalog/entries.ts";
import { isGivenTable } from "../../../catalog/job/given-table.ts";
import { layersIn } from "../../../catalog/job/layers.ts";
import { changesAfter } from "../../../catalog/job/outbox.ts";
import { jobIn } from "../../../catalog/job/read.ts";
import { withoutSealed } from "../../../catalog/job/seal.ts";
import { isNeverComputed } from "../../../catalog/job/slices.ts";
import { invalidateResults, noteErased } from "../../../catalog/job/transitions.ts";
import { schemaIn } from "../../../catalog/schemas.ts";
import type { Draft, Snapshot } from "../../../catalog/snapshot.ts";
import type { Erasure } from "../../../catalog/stream/erasures.ts";
import { rowJson } from "../../../engine/erase/erased-rows.ts";
import { allUpstreamJobsOf } from "../../../operators/common/analysis/tree.ts";
import { type Relation, unionAll } from "../../../sql/text.ts";
import { layersOf, readResults } from "../../../storage/results/read-results.ts";
import { catchUpJob, catchUpSink } from "./catch-up.ts";
import { dropMissingFiles } from "./drop-missing-files.ts";
import { attempt, type CodedErasure, type JobErasure, retrying } from "./job-erasure.ts";
import { recomputedTimes } from "./plan-reach.ts";
import { purgeEffects } from "./purge-effects.ts";
import { purgeQueue } from "./purge-queue.ts";
import { purgeSinkRejects } from "./purge-sink-rejects.ts";
import { removeRejects, removeResultRows, removeSavedCalls, removeSavedGroups } from "./remove-rows.ts";
import { dropReplacedRows } from "./rewrite-layers.ts";
import { eraseSealedRows } from "./sealed-rows.ts";

/** What became of one job. */
export interface JobOutcome {
  /** The rows that were deleted where nothing could be computed again. */
  readonly rowsDeleted: number;
  /** The rows there that still have an erased text somewhere. */
  readonly rowsLeft: number;
  /** The sealed rows that include erased records, or did until they were changed. */
  readonly sealedRows: number;
  /** The sinks that have yet to take their changes, each with the reason. */
  readonly sinksBehind: readonly { readonly sink: string; readonly problem: string }[];
  /** The sinks that have refused to delete an erased row. */
  readonly sinksRefusing: readonly string[];
}

/** Rids one job of an erasure's records, once the jobs that it reads are. */
export async function eraseFromJob(erasure: JobErasure, { removedAt, sealed }: Erasure): Promise<JobOutcome> {
  const { job, reach } = erasure;
  const { catalog } = erasure.erasing.context;
  const coded = job.code && { ...erasure, code: job.code };
  if (coded) await dropMissingFiles(coded);

  // What stands in for expired records is input too, so it comes before the refresh.
  for (const key of Object.keys(jobIn(catalog.latest, job).saved ?? {})) await removeSavedGroups(erasure, key);
  await removeSavedCalls(erasure);
  await retrying(erasure, () => catalog.commit((draft) => invalidate(draft, erasure, removedAt)));
  if (coded) await catchUpJob(coded);

  const uncomputed = uncomputedTimes(catalog.latest, erasure);
  const rowsDeleted = await removeResultRows(erasure, withoutSealed(catalog.latest, job.name, uncomputed));
  await removeRejects(erasure, "rejects", uncomputed);
  const sealedRows = await eraseSealedRows(erasure, uncomputed, sealed);

  const { revision, versions } = jobIn(catalog.latest, job);
  const times = versions.length > 1 || !coded ? [allTime] : union(reach.touched, reach.expired);
  for (const table of times.length > 0 ? tablesOf(catalog.latest, job.name) : [])
    await dropReplacedRows(erasure, table, table === "rows" || table === "rejects" ? times : [allTime]);

  const queuedTimes = union(reach.touched, reach.expired, uncomputed);
  await purgeQueue(erasure, queuedTimes, revision);
  const sinksBehind = coded ? await feedSinks(coded, revision) : [];
  await purgeQueue(erasure, queuedTimes, revision);
  await purgeEffects(erasure, queuedTimes);
  const sinksRefusing = await purgeSinkRejects(erasure);
  const rowsLeft = await countMentions(erasure, coded ? reach.expired : [allTime]);
  return { rowsDeleted, rowsLeft, sealedRows, sinksBehind, sinksRefusing };
}

/**
 * A rewrite of the stream makes only the current version's results stale, so an earlier one's are marked here. Work that
 * began with the records is voided, but only once, since a run tries an erasure again for as long as a sink is down.
 */
function invalidate(draft: Draft, { job, reach }: JobErasure, removedAt: number): void {
  const entry = draft.get("job", job.name);
  if (entry?.version !== job.version) return;
  const outdated = intersect(outdatedTimes(draft, job.name), recomputedTimes(draft, job, reach));
  if (outdated.length > 0) invalidateResults(draft, job, outdated);
  const above = allUpstreamJobsOf(job.plan).map(({ name }) => draft.get("job", name)?.erasedAt ?? 0);
  if ((entry.erasedAt ?? 0) <= Math.max(removedAt, ...above)) noteErased(draft, job.name);
  const { erasedAt = 0 } = jobIn(draft, job);
  restartReruns(draft, job.name, erasedAt);
}

/** An earlier version's rows for a record may be at other times than today's would be, so none of its times is trusted. */
function uncomputedTimes(snapshot: Snapshot, { job, reach }: JobErasure): Ranges {
  return job.code ? union(reach.frozen, outdatedTimes(snapshot, job.name)) : [allTime];
}

function outdatedTimes(snapshot: Snapshot, job: string): Ranges {
  const { slices = [], version } = snapshot.get("job", job) ?? {};
  return union(slices.filter((slice) => slice.version !== version && !isNeverComputed(slice)));
}

/** The history of seals has no rows of users', and what effects remember has rules of its own. */
function tablesOf(snapshot: Snapshot, job: string): TableName[] {
  const tables = new Set(layersIn(snapshot, job).map(({ table }) => table));
  return [...tables].filter((table) => table !== "seals" && !isGivenTable(table));
}

/** Feeds the sinks that hold rows, side by side, so that several that are down cost one wait. No effect is called. */
async function feedSinks(erasure: CodedErasure, revision: number): Promise<JobOutcome["sinksBehind"]> {
  const { code: job } = erasure;
  const { context, signal } = erasure.erasing;
  const failures = await Promise.all(
    job.sinks
      .filter(({ reruns = true }) => reruns)
      .map((sink) =>
        catchUpSink(erasure, sink).then(
          () => [],
          (error: unknown) => [{ sink: sink.name, problem: messageOf(error) }],
        ),
      ),
  );
  signal.throwIfAborted();
  const { latest } = context.catalog;
  const unknown = latest
    .all("sink", job.name)
    .filter(({ name }) => !job.sinks.some((sink) => sink.name === name))
    .filter(({ cursor }) => changesAfter(latest, job.name, cursor.revision).some((each) => each.revision <= revision));
  const problem = 'It is not in the config. Put it back, or use "continuum run", which forgets it.';
  return [...failures.flat(), ...unknown.map(({ name }) => ({ sink: name, problem }))];
}

/** Each version's rows are read with their own columns. */
function countMentions(erasure: JobErasure, times: Ranges): Promise<number> {
  const job = erasure.job.name;
  return attempt(erasure, async ({ task, snapshot, erased }) => {
    const schemas = new Set(layersOf(snapshot, { job, name: "rows" }, times).map(({ schema }) => schema));
    const found: Relation[] = [];
    for (const columns of [...schemas].map((id) => schemaIn(snapshot, id))) {
      const rows = await readResults(task, snapshot, { job, name: "rows", columns }, times);
      found.push(await erased.mentioning(rows, "_id", rowJson(columns)));
    }
    if (found.length === 0) return 0;
    const [[count = 0] = []] = await task.sql.numbers(`SELECT count(DISTINCT _key) FROM ${unionAll(found)}`);
    return count;
  });
}
