import { invalid } from "../../base/errors.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { allTime, intersect, type Ranges, since, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTimes } from "../../catalog/job/seal.ts";
import { unguarded } from "../../catalog/leases.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { ledgerTable } from "../../operators/results/ledger.ts";
import { micros } from "../../sql/text.ts";
import { layersOf, readResults } from "../../storage/results/read-results.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import type { ReadTask, StorageTask } from "../../storage/tasks/task.ts";
import { rowsTable } from "../compute/tables.ts";
import { behindFence, raiseFence } from "../publish/fence.ts";
import { StagedResults } from "../publish/staged-results.ts";
import { announceSealedChanges } from "./announce-changes.ts";
import { checkNotFenced, publishSealEvents } from "./seal.ts";
import { readSealHistory, rehash, type Seal, type SealEvent, standingSeals } from "./seal-history.ts";
import { bookingTime } from "./stage-adjustments.ts";
import { adjustedTable, causeColumn } from "./tables.ts";

export interface UnsealOutcome {
  /** What was added to the job's history of seals. Nothing, if no row was sealed from that time on. */
  readonly events: readonly SealEvent[];
  /** How many rows changed, to become today's answer. */
  readonly changed: number;
}

/**
 * Lets a job's rows change again from a time on. In one commit they become today's answer, and their adjustments go. It
 * needs none of the records, since that answer is stored.
 */
export async function unseal(task: StorageTask, job: JobSpec, from: number): Promise<UnsealOutcome> {
  const { snapshot, result: times } = await task.catalog.commit((draft) => {
    checkNotFenced(task, draft, job);
    const times = timesToUnseal(draft, job, from);
    if (times.length > 0) raiseFence(task, draft, job, times);
    return times;
  });
  const [range] = times;
  const { seal, keptFrom, revision } = jobIn(task.pin(snapshot), job);
  if (!range || !seal) return { events: [], changed: 0 };

  return behindFence(task, job, async () => {
    const at = timeOf(snapshot.stamp);
    const isAll = range.from === keptFrom;
    const resealed = isAll ? [] : await resealRemainder(task, snapshot, job, range.from, at);
    const staged = new StagedResults(task, job, { changesSealedRows: true });
    const adjusted = await readResults(task, snapshot, adjustedTable(job), times);
    let changed = 0;
    // Effects now hear of what records changed while the rows were sealed, and still of nothing else.
    for (const cause of ["rerun", "records"] as const) {
      const changes = `(SELECT *, _removed AS _deleted, ${revision + 1}::BIGINT AS _order FROM ${adjusted}
        WHERE ${causeColumn("records")} = ${cause === "records"})`;
      const patch = await announceSealedChanges(task, snapshot, job, staged, changes, cause);
      await staged.patch(rowsTable(job), times, patch);
      changed += patch?.rows ?? 0;
    }
    await staged.replace(adjustedTable(job), times, undefined);
    await stageLedger(task, snapshot, job, staged, isAll ? allTime.from : range.from);
    const events = [{ action: "unseal", at, ...range } as const, ...resealed];
    const state = { to: isAll ? allTime.from : range.from, schema: seal.schema, isPaused: true };
    await publishSealEvents(task, job, { snapshot, times, events, state, guard: unguarded }, staged);
    return { events, changed };
  });
}

/**
 * If nothing would be left under the seal, all of it goes. That reads neither the sealed rows nor the ledger, so it is a way on
 * after either has been damaged, and it frees the job to change its columns and windows.
 */
function timesToUnseal(snapshot: Snapshot, job: JobSpec, from: number): Ranges {
  const sealed = sealedTimes(jobIn(snapshot, job));
  const asked = intersect(sealed, since(from));
  const tables = [rowsTable(job), adjustedTable(job), ledgerTable(job)];
  const leavesAnything = tables.some((table) => layersOf(snapshot, table, until(from)).length > 0);
  return asked.length > 0 && !leavesAnything ? sealed : asked;
}

/** A seal that reaches past the time is cut there, and what remains of it gets a hash of its own. */
async function resealRemainder(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  from: number,
  at: number,
): Promise<Seal[]> {
  const cut = standingSeals(await readSealHistory(task, snapshot, job.name)).find(
    (seal) => seal.from < from && from < seal.to,
  );
  if (!cut) return [];
  const [now] = await rehash(task, snapshot, job.name, [cut]);
  if (now?.hash !== cut.hash) {
    throw invalid(
      `The rows of "${job.name}" that were sealed up to ${formatInstant(cut.to)} no longer have their hash, so part of them can't be sealed again.`,
      `Run "continuum verify --repair", or unseal all of them, from ${formatInstant(cut.from)}.`,
    );
  }
  return rehash(task, snapshot, job.name, [{ ...cut, action: "reseal", at, to: from }]);
}

/** Drops the lines of the rows that are unsealed. Lines of earlier rows move back to what is now the first open period. */
async function stageLedger(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  staged: StagedResults,
  from: number,
): Promise<void> {
  const ledger = ledgerTable(job);
  const layers = layersOf(snapshot, ledger, since(from));
  if (layers.length === 0) return;
  const remaining =
    from > allTime.from &&
    `(SELECT * REPLACE (${micros(from)} AS _time) FROM ${await readResults(task, snapshot, ledger, since(from))} WHERE _row_time < ${micros(from)})`;
  const file = remaining ? await writeResults(task, ledger.columns, remaining, "base") : undefined;
  await staged.replace(ledger, since(from), file);
  for (const { ranges } of layers) staged.noteChanged(ranges, "records");
  if (file) staged.noteChanged(bookingTime(from), "records");
}
