import type { SignedRow } from "../../../base/live/values.ts";
import type { Ranges } from "../../../base/time/ranges.ts";
import { allTime, subtract, union } from "../../../base/time/ranges.ts";
import type { Coverage } from "../../../catalog/job/entries.ts";
import type { Extents } from "../../../catalog/job/extents.ts";
import { addExtents } from "../../../catalog/job/extents.ts";
import { isEmpty } from "../../../catalog/offsets.ts";
import type { StreamTimes } from "../../../catalog/stream/coverage.ts";
import { changedBetween, coverageBetween, coveredOffsets, rewrittenSince } from "../../../catalog/stream/coverage.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import { readSignedRows } from "../../../sql/live-rows.ts";
import type { Relation } from "../../../sql/text.ts";
import { unionAll } from "../../../sql/text.ts";
import { scan } from "../../../storage/scan.ts";
import type { AggregateStep } from "../../aggregate/step.ts";
import { rowsOf } from "../../evaluate.ts";
import type { Step } from "../../step.ts";
import { reachOf } from "../analysis/reach.ts";
import { inputsOf, isStateless, sourceOf, stepsOf, streamsOf } from "../analysis/tree.ts";
import type { Evaluation } from "../evaluation/evaluation.ts";
import { withoutRejects } from "../evaluation/evaluation.ts";
import { withFallbacks } from "../evaluation/fallbacks.ts";
import { rejectColumns } from "../evaluation/rejects.ts";
import type { LivePlan, PushSource } from "./live-plan.ts";
import type { PushResult } from "./push-result.ts";

/** New records that a refresh is to take through a plan's live operators. They are read from whichever tier has them. */
export interface CatchUp {
  /** What the results that are to be changed include. The evaluation's coverage is what they are going to. */
  readonly from: Coverage;
  /** The job's output times that are wanted. The result may have changes at others too, which the caller must leave out. */
  readonly times: Ranges;
  /** Has DuckDB reduce the records first. See `reducesInBulk`. */
  readonly inBulk: boolean;
}

/** Whether each of a plan's records goes into an aggregate that can take partial aggregates in place of rows. */
export function reducesInBulk(step: Step): boolean {
  if (takesPartials(step)) return true;
  return sourceOf(step) === undefined && step.kind !== "process" && inputsOf(step).every(reducesInBulk);
}

function takesPartials(step: Step): step is AggregateStep {
  return step.kind === "aggregate" && step.window.kind !== "session" && isStateless(step.input);
}

/** The times of each stream whose new records are needed. Only the data says how far a session reaches, so it takes all. */
export function timesToPush(plan: Step, times: Ranges, extents: Extents): StreamTimes {
  const takesAll = stepsOf(plan).some(
    (step) => step.kind === "process" || ("window" in step && step.window.kind === "session"),
  );
  const reach = takesAll ? undefined : reachOf(plan, times, extents);
  return (stream) => (reach ? (reach.get(stream) ?? []) : [allTime]);
}

/** Leaves the live plan at the evaluation's coverage, and gives what changed on the way. */
export async function catchUp(live: LivePlan, evaluation: Evaluation, request: CatchUp): Promise<PushResult> {
  const { snapshot, coverage, sessions } = evaluation;
  const { from, times } = request;
  const pushed = timesToPush(evaluation.job.plan, times, sessions.extents);
  const rewritten: StreamTimes = (stream) => rewrittenSince(snapshot, stream, from);

  live.moveTo(snapshot, from, sessions.extents);
  live.forgetRecords(snapshot, rewritten, sessions);
  const result = await live.push(pushSourceOf(evaluation, request, pushed));

  sessions.extents = addExtents(sessions.extents, result.extents);
  const leftOut: StreamTimes = (stream) =>
    union(subtract(changedBetween(snapshot, stream, from, coverage), pushed(stream)), rewritten(stream));
  live.forgetRecords(snapshot, leftOut, sessions);
  live.arriveAt(coverage);
  return result;
}

function pushSourceOf(evaluation: Evaluation, request: CatchUp, pushed: StreamTimes): PushSource {
  const { from, inBulk } = request;
  const { task, snapshot, coverage, exchange } = evaluation;
  const added = coverageBetween(from, coverage);
  const earlier = { ...withoutRejects(evaluation), coverage: from };
  const read = new Map<StreamSpec, readonly SignedRow[]>();
  return {
    bulk: {
      compute: (work) => task.scoped(() => work(evaluation)),
      lookUp: (work) => task.scoped(() => work(earlier)),
    },
    horizons: coverage.horizons,

    async records(source) {
      // The changes of another job's rows are rewrites, which a refresh computes in bulk.
      const stream = streamsOf(evaluation.job.plan).find(({ name }) => name === source);
      const offsets = coveredOffsets(added, source);
      if (!stream || isEmpty(offsets)) return [];
      const records =
        read.get(stream) ??
        (await readSignedRows(
          task.sql,
          stream.columns,
          await scan(task, snapshot, stream, pushed(stream.name), offsets),
          "1",
        ));
      read.set(stream, records);
      return records;
    },

    shortcut(step, operator, notes) {
      const remote = exchange?.changes?.(evaluation, step, request);
      if (remote) return remote.then((result) => notes.include(step, result));
      if (!inBulk || !takesPartials(step)) return undefined;
      return withFallbacks(evaluation, async () => {
        const rejects: Relation[] = [];
        const local = { ...evaluation, rejects, exchange: undefined, timesToRead: pushed };
        const input = await rowsOf(local, step.input, [allTime], added);
        const changes = (await operator.pushInBulk?.(input, local, notes)) ?? [];
        if (rejects.length > 0)
          notes.noteRejects(step, await readSignedRows(task.sql, rejectColumns, unionAll(rejects)));
        return changes;
      });
    },
  };
}
