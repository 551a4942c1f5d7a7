import type { Ranges } from "../../base/time/ranges.ts";
import type { StoredFile } from "../../catalog/entries.ts";
import { coveredOffsets } from "../../catalog/stream/coverage.ts";
import type { KeyTest } from "../../catalog/stream/key-bounds.ts";
import { keyTestsBelow } from "../../operators/common/analysis/key-tests.ts";
import { inputTimes } from "../../operators/common/analysis/reach.ts";
import { inputsOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { scanned } from "../../operators/scan/step.ts";
import type { Step } from "../../operators/step.ts";
import { filesToScan } from "../../storage/scan.ts";
import { narrowedTask } from "../../storage/tasks/narrowed-task.ts";
import { columnsReadBy } from "../compute/columns-read.ts";

/** The segments that computing a job's rows at some times is going to read, as its scans will ask for them. */
export async function filesToRead(evaluation: Evaluation, output: Ranges): Promise<StoredFile[]> {
  const { snapshot, job, coverage, sessions } = evaluation;
  const task = narrowedTask(evaluation.task, columnsReadBy(evaluation));
  const files = new Map<string, StoredFile>();
  const visit = async (step: Step, times: Ranges, keys: readonly KeyTest[]): Promise<void> => {
    // The rows of a `process` step come from its calls, which have been made already.
    if (times.length === 0 || step.kind === "process") return;
    if (step.kind === "scan") {
      const offsets = coveredOffsets(coverage, step.stream.name);
      for (const file of await filesToScan(task, snapshot, step.stream, scanned(step, times), offsets, keys))
        files.set(file.key, file);
    }
    const below = inputTimes(step, times, sessions.extents);
    for (const [at, input] of inputsOf(step).entries()) await visit(input, below[at] ?? [], keyTestsBelow(step, keys));
  };
  await visit(job.plan, output, []);
  return [...files.values()];
}
