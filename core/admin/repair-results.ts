import { isKind } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { withRetries } from "../base/supervise.ts";
import { allTime, overlaps, type Ranges } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Layer, LayerPage } from "../catalog/entries.ts";
import { isPage, retirePage } from "../catalog/index/pages.ts";
import { isGivenTable } from "../catalog/job/given-table.ts";
import { cutLayers, cutTable, layerIndex, layerNow } from "../catalog/job/layers.ts";
import { jobIn } from "../catalog/job/read.ts";
import { dropSavedIn } from "../catalog/job/saved-aggregates.ts";
import { invalidateResults } from "../catalog/job/transitions.ts";
import { unguarded } from "../catalog/leases.ts";
import type { Draft } from "../catalog/snapshot.ts";
import { type RefreshProgress, refresh } from "../engine/refresh/refresh.ts";
import { planStateReset } from "../engine/state-reset.ts";
import { jobStatus } from "../engine/status.ts";
import { wholeWindows } from "../operators/common/analysis/output-windows.ts";
import { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import { isMirror } from "../operators/mirror/step.ts";
import { planUnpacking } from "../storage/index/read-index.ts";
import { forgetGivenRows } from "./repair-given-rows.ts";
import { replaceSealedShare } from "./repair-sealed.ts";
import type { VerifyContext } from "./verify.ts";

/**
 * Computes a job's results at some times, and its saved state, from nothing. Sinks see it as a re-run, so no effect
 * fires twice. `damaged` is a file that must be dropped first. Returns a sentence that says what was done.
 */
export async function recomputeResults(
  context: VerifyContext,
  job: JobSpec,
  times: Ranges,
  damaged: Layer | undefined,
  signal: AbortSignal,
): Promise<string> {
  const refusal = damaged && (await replaceSealedShare(context, job, damaged, signal));
  if (refusal !== undefined) return refusal;
  // The times of a file of seals are only their numbers.
  const isHistory = damaged?.table === "seals";
  const scope = isHistory ? [] : wholeWindows(job.plan, times);
  const unpack = damaged && (await planUnpackingTo(context, job, damaged));
  const drop = (draft: Draft): Layer | undefined => {
    unpack?.(draft);
    return damaged && dropDamaged(draft, job.name, damaged);
  };
  if (damaged && isGivenTable(damaged.table)) return forgetGivenRows(context, job.name, damaged, drop, signal);
  const { snapshot } = await context.catalog.commit((draft) => {
    const listed = drop(draft);
    const entry = jobIn(draft, job);
    if (listed) dropSavedIn(draft, job.name, listed.table);
    const areCallsWhole = !listed?.table.startsWith("calls.");
    invalidateResults(draft, job, scope, planStateReset(draft, entry, job.plan, areCallsWhole));
  });
  if (isHistory)
    return "It was dropped. The rows stay sealed, but the seals that it recorded can no longer be checked.";
  const later = "It is marked for the next run to compute again.";
  if (jobIn(snapshot, job).version !== job.version || isMirror(job)) return later;
  const operatorState = new OperatorState(context);
  const request = { scope, rowsMax: limits.bulkRowsMax, guard: unguarded, signal };
  try {
    const refreshOnce = () => refresh(context, job, operatorState, request);
    let progress: RefreshProgress;
    do {
      progress = await withRetries(context, `refreshing "${job.name}"`, signal, refreshOnce);
    } while (progress.left > 0);
  } catch (error) {
    // Another damaged file is in the way, and gets a repair of its own.
    if (isKind(error, "damaged")) return later;
    throw error;
  } finally {
    operatorState.close();
  }
  return overlaps(jobStatus(await context.catalog.snapshot(), job).gap, scope)
    ? "It was computed again where its input is left. The rest is a gap."
    : "It was computed again.";
}

/** Unlists a damaged file or page, and gives its entry if the catalog still had one. */
function dropDamaged(draft: Draft, job: string, damaged: Layer): Layer | undefined {
  const listed = layerNow(draft, job, damaged);
  if (listed && isPage<LayerPage>(listed)) retirePage(draft, layerIndex(job), listed);
  else if (listed) cutLayers(draft, job, [listed], [allTime]);
  // The rows that a lost patch replaced would otherwise show again.
  if (listed?.kind === "patch") cutTable(draft, job, listed.table, listed.ranges);
  return listed;
}

/** The way for a commit to bring a damaged file or page into the catalog. The search passes over other damaged pages. */
async function planUnpackingTo(
  { catalog, files }: VerifyContext,
  job: JobSpec,
  damaged: Layer,
): Promise<(draft: Draft) => void> {
  const isIt = ({ id }: Layer): boolean => id === damaged.id;
  // What has been cut out of a page has no times by which to find it.
  const isNear = ({ ranges }: Layer): boolean => damaged.ranges.length === 0 || overlaps(ranges, damaged.ranges);
  const isWhole = (layer: Layer): boolean => !isPage<LayerPage>(layer) || !files.damaged.has(layer.file.key);
  const mayHoldIt = (layer: Layer): boolean =>
    isIt(layer) || (layer.table === damaged.table && isNear(layer) && isWhole(layer));
  return planUnpacking(files.pages, await catalog.snapshot(), layerIndex(job.name), mayHoldIt, isIt);
}
