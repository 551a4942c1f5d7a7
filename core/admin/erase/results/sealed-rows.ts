import { intersect, type Ranges } from "../../../base/time/ranges.ts";
import { sealedTimesIn } from "../../../catalog/job/seal.ts";
import { eraseFromSealed, rowsWithErasedRecords, type ValueSearch } from "../../../engine/seal/erase-sealed.ts";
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
    return isAsked && rows > 0 ? eraseFromSealed(each.task, job, search) : rows;
  });
}

function searchOf(erasure: JobErasure, { erased }: Attempt, times: Ranges): ValueSearch {
  const carried = carriedInRows(erasure, erased.columns);
  return { times, idsWithValue: (rows) => erased.carrying(rows, "_id", erasure.job.plan.columns, carried) };
}
