import { conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import { type Ranges, union } from "../../base/time/ranges.ts";
import { isEmpty } from "../../catalog/offsets.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import {
  type ErasedValues,
  type ErasureRule,
  erasedValuesOf,
  rememberValues,
} from "../../catalog/stream/erased-values.ts";
import { beginErasure, type Erasure, erasedTimesSince, unfinishedErasures } from "../../catalog/stream/erasures.ts";
import { recordRewrite } from "../../catalog/stream/transitions.ts";
import { type Relation, unionAll } from "../../sql/text.ts";
import { matcherOf } from "../../storage/erased/find-erased.ts";
import { writeHashes } from "../../storage/erased/hash-file.ts";
import type { StorageTask } from "../../storage/tasks/task.ts";
import type { PlannedRules } from "./plan-rules.ts";
import { unarchivedOffsets } from "./stream-parts.ts";
import type { Survey } from "./survey.ts";

export interface PlannedErasure extends PlannedRules {
  readonly snapshot: Snapshot;
  readonly stream: string;
  readonly survey: Survey;
  readonly sealed: boolean;
}

/**
 * Begins an erasure, in the commit from which its values are remembered. If they all are already, by one that was cut
 * short, it gives that one.
 */
export async function remember(task: StorageTask, planned: PlannedErasure): Promise<Erasure> {
  const { snapshot, stream, survey, sealed } = planned;
  const earlier = erasedValuesOf(snapshot, stream);
  const known = earlier && (await matcherOf(task, earlier)).hashes;
  const repeated = known ? await countRepeated(task, planned.hashes.name, known) : 0;
  const unfinished = unfinishedErasures(snapshot, stream).findLast((erasure) => erasure.sealed === sealed);
  if (unfinished && repeated === planned.hashes.rows) return unfinished;

  const found = [...survey.archived.times, ...survey.read.times];
  const before = erasedTimesSince(snapshot, stream, 0);
  // The records of values that were erased before are gone, and sealed rows may still have them.
  const times = union(found, sealed && repeated > 0 ? before : []);
  const values = await writeHashes(task, stream, unionAll([planned.hashes.name, ...(known ? [known] : [])]), {
    rules: mergeRules([...(earlier?.rules ?? []), ...planned.rules]),
    sealed: sealed ? withSealed(earlier?.sealed, times) : earlier?.sealed,
    times: coarsenRanges([...before, ...found], limits.timeBucketsMax),
  });
  const { result } = await task.catalog.commit((draft) => {
    if (erasedValuesOf(draft, stream)?.stamp !== earlier?.stamp)
      throw conflict(`Another process has erased records of "${stream}".`);
    rememberValues(draft, stream, values);
    // From this commit on, whoever reads the unarchived batches finds fewer records.
    if (survey.read.times.length > 0) recordRewrite(draft, stream, survey.read.times);
    return beginErasure(draft, { id: task.newId(), stream, sealed, times, unarchived: unarchivedIn(draft, stream) });
  });
  return result;
}

function withSealed(earlier: ErasedValues["sealed"], times: Ranges): ErasedValues["sealed"] {
  const all = [...(earlier?.times ?? []), ...times];
  return { count: (earlier?.count ?? 0) + 1, times: coarsenRanges(all, limits.timeBucketsMax) };
}

async function countRepeated({ sql }: StorageTask, hashes: Relation, known: Relation): Promise<number> {
  const [[count = 0] = []] = await sql.numbers(`SELECT count(*) FROM ${hashes} SEMI JOIN ${known} USING (hash)`);
  return count;
}

/** A rule is known by its secret. */
export function mergeRules(rules: readonly ErasureRule[]): ErasureRule[] {
  const merged = new Map<string, ErasureRule>();
  for (const rule of rules) if (!merged.get(rule.secret)?.isKeyed) merged.set(rule.secret, rule);
  return [...merged.values()];
}

export function unarchivedIn(draft: Draft, stream: string): Erasure["unarchived"] {
  const offsets = unarchivedOffsets(draft, stream);
  const times = draft.all("read", stream).flatMap((batch) => batch.times);
  return isEmpty(offsets) ? undefined : { offsets, times: coarsenRanges(times, limits.timeBucketsMax) };
}
