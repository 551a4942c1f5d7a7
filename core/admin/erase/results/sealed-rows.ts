import { intersect, type Ranges } from "../../../base/time/ranges.ts";
import { sealedTimesIn } from "../../../catalog/job/seal.ts";
import { rowJson } from "../../../engine/erase/erased-rows.ts";
import { eraseFromSealed } from "../../../engine/seal/erase-sealed.ts";
import { rowsWithErasedRecords, type ValueSearch } from "../../../engine/seal/plan-sealed-erasure.ts";
import { OperatorState } from "../../../operators/common/evaluation/operator-state.ts";
import { type Attempt, attempt, type JobErasure } from "./job-erasure.ts";
import { carriedInRows } from "./remove-rows.ts";

/**
 * Counts the sealed rows that include erased records, and if `isAsked`, takes those out of them. At `uncomputed` times no
 * refresh has found such rows, so they are searched for the values.
 */
export async function eraseSealedRows(erasure: JobErasure, uncomputed: Ranges, isAsked: boolean): Promise<number> {
  const { job, erasing } = erasure;
  const sealed = sealedTimesIn(erasing.context.catalog.latest, job.name);
  if (sealed.length === 0) return 0;
  return attempt(erasure, async (each) => {
    const search = searchOf(erasure, each, intersect(uncomputed, sealed));
    const { rows } = await rowsWithErasedRecords(each.task, each.snapshot, job, search);
    if (!isAsked || rows === 0) return rows;
    const operatorState = new OperatorState(erasing.context);
    each.task.defer(() => operatorState.close());
    return eraseFromSealed(each.task, job, operatorState, search);
  });
}

function searchOf(erasure: JobErasure, { erased }: Attempt, times: Ranges): ValueSearch {
  const carried = carriedInRows(erasure, erased.columns);
  const { columns } = erasure.job.plan;
  return {
    times,
    carrying: (rows) => erased.carrying(rows, "_id", columns, carried),
    mentioning: (rows) => erased.mentioning(rows, "_id", rowJson(columns)),
  };
}
