import { isDeepStrictEqual } from "node:util";
import { ContinuumError, conflict, invalid, isKind } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { coarsenRanges } from "../base/time/buckets.ts";
import { allTime, intersect, type Ranges, since, subtract, union } from "../base/time/ranges.ts";
import type { MirrorJob } from "../builder/job-graph.ts";
import { mirrorIn, uncopiedTimes } from "../catalog/job/mirror.ts";
import { jobIn } from "../catalog/job/read.ts";
import { neverComputedTimes } from "../catalog/job/slices.ts";
import { invalidateResults, noteMirror, publishRevision } from "../catalog/job/transitions.ts";
import type { Draft, Snapshot } from "../catalog/snapshot.ts";
import { coverageOf } from "../catalog/stream/coverage.ts";
import { timesOfFile, writeDifference } from "../engine/compute/difference.ts";
import { rowsTable } from "../engine/compute/tables.ts";
import { StagedResults } from "../engine/publish/staged-results.ts";
import { currentEntry } from "../engine/versions.ts";
import type { Ownership } from "../scheduler/lease-holder.ts";
import { portable } from "../sql/portable.ts";
import { during, emptyRows, type Relation } from "../sql/text.ts";
import { writeResults } from "../storage/results/write-results.ts";
import type { StorageTask } from "../storage/tasks/task.ts";
import { checkDeclaration, checkRows } from "./check-mirror.ts";
import { fetchRows } from "./fetch-rows.ts";
import type { AnswerOf, SiteReply } from "./messages.ts";
import { afterChanges, afterCopy, type MirrorPlan, timesToCopy } from "./plan-mirror.ts";
import { down } from "./replies.ts";
import type { Site } from "./site.ts";
import { exportText } from "./sources.ts";

/** One question to a mirror's site about its changes, and at most one reply of rows. It ends in one commit. */
interface Turn extends Ownership {
  readonly site: Site;
  readonly job: MirrorJob;
  /** The catalog when the turn began. */
  readonly snapshot: Snapshot;
}

/** Copies all that a mirror lacks as of now. It doesn't chase what changes meanwhile, so it always ends. */
export async function updateMirror(site: Site, job: MirrorJob, ownership: Ownership): Promise<void> {
  let left: Ranges = [allTime];
  while (left.length > 0) {
    const snapshot = await site.context.catalog.snapshot();
    left = intersect(left, await takeTurn({ ...ownership, site, job, snapshot }));
  }
}

/** Gives the times that another turn could copy. */
async function takeTurn(turn: Turn): Promise<Ranges> {
  const { site, job, snapshot, signal } = turn;
  const uncopied = uncopiedTimes(currentEntry(snapshot, job));
  const before: MirrorPlan = { state: mirrorIn(snapshot, job.name), uncopied, changed: [] };
  let reply: SiteReply<AnswerOf<"changes">>;
  try {
    reply = await askForChanges(turn, before.state.cursor?.count ?? 0);
  } catch (error) {
    signal.throwIfAborted();
    await noteNoAnswer(turn, before, error);
    return [];
  }

  const plan = afterChanges(before, reply.answer);
  if (timesToCopy(plan).length === 0) {
    await commitWithoutRows(turn, plan);
    return [];
  }
  try {
    return timesToCopy(await site.context.tasks.run(signal, (task) => copyRows(task, turn, plan, reply.path)));
  } catch (error) {
    // The rows are now known to be behind, and their status must say so for as long as they can't be copied.
    if (!signal.aborted && !isKind(error, "conflict")) await commitWithoutRows(turn, plan);
    throw error;
  }
}

async function askForChanges({ site, job, signal }: Turn, after: number): Promise<SiteReply<AnswerOf<"changes">>> {
  const { remote } = job.plan;
  const reply = await site.ask(remote, { kind: "changes", after }, { signal }).catch((error: unknown) => {
    // This is how a site refuses a kind of question that it doesn't know.
    if (!isKind(error, "invalid") || !error.problem.includes("question.kind")) throw error;
    throw invalid(
      `The site of "${exportText(remote)}", or one on the way to it, runs a release that can't export a table.`,
      "Upgrade it. Until then, the export can only be queried.",
    );
  });
  checkDeclaration(`export "${remote.name}" of site "${reply.path.at(-1)}"`, job.plan, reply.answer);
  return reply;
}

/** An outage only shows in the mirror's status. Any other error is thrown too, since someone has to act on it. */
async function noteNoAnswer(turn: Turn, before: MirrorPlan, error: unknown): Promise<void> {
  if (!(error instanceof ContinuumError)) throw error;
  const { problem } = error;
  await commitWithoutRows(turn, { ...before, state: { ...before.state, problem } });
  if (error.kind !== "unavailable") throw error;
  const { name } = turn.job;
  if (before.state.problem === undefined)
    turn.site.context.logger.warn({ job: name }, `Results that need newer rows of "${name}" are partial. ${problem}`);
}

/** Fetches, checks and publishes one reply of rows, and gives the mirror as it then is. */
async function copyRows(
  task: StorageTask,
  turn: Turn,
  heard: MirrorPlan,
  route: readonly string[],
): Promise<MirrorPlan> {
  const { site, job } = turn;
  const { remote, columns } = job.plan;
  const snapshot = task.pin(turn.snapshot);
  const times = [...coarsenRanges(timesToCopy(heard), limits.timeBucketsMax)];
  const question = { kind: "copy", columns, after: heard.state.cursor?.count ?? 0, times } as const;
  const wire = await portable(task.sql, emptyRows(columns));
  const { answer, rows: received } = await fetchRows(site, task, { from: remote, route }, question, wire.columns);

  const plan = afterCopy(heard, answer);
  // Whatever the other site sends, its lack of rows at expired times must delete none here.
  const sent = intersect(union(answer.sent), since(plan.state.keptFrom));
  if (sent.length === 0 && timesToCopy(plan).length > 0)
    throw down(route.at(-1) ?? "", "it left out all that was asked for");
  const rows = during(received, sent);
  await checkRows(task, snapshot, job, rows, subtract(since(plan.state.keptFrom), union(plan.uncopied, sent)));
  const staged = await stage(task, turn, rows, sent, plan.state.byRecords);
  await commit(turn, plan, (draft) => {
    staged.list(draft, jobIn(draft, job).revision + 1);
    // All copied times share one coverage, so that their slices merge.
    const coverage = coverageOf(snapshot, []);
    const untouched = { times: subtract([allTime], plan.uncopied), coverage };
    publishRevision(draft, job, { computed: [{ times: sent, coverage }], untouched, extents: [] });
  });
  return plan;
}

/** Stages rows in place of those at some times. The mirror's readers hear only of the rows that really differ. */
async function stage(
  task: StorageTask,
  { job, snapshot }: Turn,
  rows: Relation,
  times: Ranges,
  byRecords: Ranges,
): Promise<StagedResults> {
  const staged = new StagedResults(task, job);
  const file = await writeResults(task, job.plan.columns, `(FROM ${rows} ORDER BY _time)`, "base");
  const patch = await writeDifference(task, snapshot, job, { times, rows: file, rejects: undefined });
  if (!patch) return staged;
  await staged.replace(rowsTable(job), times, file);
  const differing = intersect(await timesOfFile(task, patch), times);
  staged.noteChanged(intersect(differing, byRecords), "records");
  staged.noteChanged(subtract(differing, byRecords), "rerun");
  return staged;
}

/** A site with no news causes no commit. */
async function commitWithoutRows(turn: Turn, plan: MirrorPlan): Promise<void> {
  // Stored entries have been through JSON, which drops the fields that are undefined.
  const asStored = (value: unknown): unknown => JSON.parse(JSON.stringify(value));
  const isSame = isDeepStrictEqual(asStored(plan.state), asStored(mirrorIn(turn.snapshot, turn.job.name)));
  if (!isSame || plan.changed.length > 0) await commit(turn, plan);
}

/** The cursor, the status and the rows move in one commit, so a mirror resumes exactly wherever it was stopped. */
async function commit(turn: Turn, plan: MirrorPlan, publishRows?: (draft: Draft) => void): Promise<void> {
  const { site, job, snapshot, guard } = turn;
  const { state, uncopied, changed } = plan;
  await site.context.catalog.commit((draft) => {
    guard(draft);
    if (currentEntry(draft, job).revision !== jobIn(snapshot, job).revision)
      throw conflict(`The rows of "${job.name}" changed while new ones were being copied.`);
    publishRows?.(draft);
    const behind = subtract(intersect(changed, uncopied), neverComputedTimes(jobIn(draft, job).slices));
    if (behind.length > 0) invalidateResults(draft, job, behind);
    noteMirror(draft, job.name, { ...state, byRecords: intersect(state.byRecords, uncopied) });
  });
}
