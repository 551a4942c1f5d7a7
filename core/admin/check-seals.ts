import { isKind } from "../base/errors.ts";
import { formatInstant } from "../base/time/instant.ts";
import { overlaps, type Ranges } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { readSealHistory, rehash, type Seal, standingSeals } from "../engine/seal/seal-history.ts";
import type { ReadTask } from "../storage/tasks/task.ts";
import { type Finding, repairCommand } from "./finding.ts";
import { restoreSealedRows } from "./repair-sealed.ts";
import type { VerifyContext } from "./verify.ts";

/** Holds each of a job's seals against the rows that it now has. That needs neither the records nor the old code. */
export async function checkSeals(
  context: VerifyContext,
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  unreadable: Ranges,
): Promise<{ readonly checked: number; readonly findings: Finding[] }> {
  const seals = (await readableSeals(task, snapshot, job)).filter((seal) => !overlaps([seal], unreadable));
  const now = await rehash(task, snapshot, job.name, seals);
  const findings = seals
    .filter(({ hash }, at) => now[at]?.hash !== hash)
    .map(
      (seal): Finding => ({
        kind: "seal",
        source: job.name,
        problem: `The ${seal.rows} rows of "${job.name}" that were sealed up to ${formatInstant(seal.to)}, at ${formatInstant(seal.at)}, no longer have their hash.`,
        remedy: `Run ${repairCommand} with version ${seal.version} of the job, or restore a backup.`,
        unreadable: [seal],
        repair: async (signal) =>
          (await restoreSealedRows(context, job, [seal], signal)) ?? "They were computed again, and have their hash.",
      }),
    );
  return { checked: seals.length, findings };
}

/** A damaged file of the history is a fault of its own. */
async function readableSeals(task: ReadTask, snapshot: Snapshot, job: JobSpec): Promise<Seal[]> {
  if (!snapshot.get("job", job.name)?.seal) return [];
  try {
    return standingSeals(await readSealHistory(task, snapshot, job.name));
  } catch (error) {
    if (isKind(error, "damaged")) return [];
    throw error;
  }
}
