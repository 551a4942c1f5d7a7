import { ContinuumError, messageOf } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Logger } from "../base/logger.ts";
import { checkColumnNames } from "../base/schema/column.ts";
import { allTime, union } from "../base/time/ranges.ts";
import { Flow } from "../builder/flow.ts";
import { job } from "../builder/job.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { noCoverage } from "../catalog/stream/coverage.ts";
import { evaluationOf } from "../engine/compute/compute.ts";
import { windowPartials } from "../operators/aggregate/partials.ts";
import type { AggregateStep } from "../operators/aggregate/step.ts";
import { coversAllTime } from "../operators/common/analysis/output-windows.ts";
import type { Exchange } from "../operators/common/evaluation/evaluation.ts";
import { rowsOf } from "../operators/evaluate.ts";
import { joinStep } from "../operators/join/step.ts";
import type { Step } from "../operators/step.ts";
import { columnOf } from "../plan/expressions/row-ref.ts";
import { OverBudgetError } from "../serving/budget/budget.ts";
import { planOf } from "../serving/reports/query.ts";
import { portable } from "../sql/portable.ts";
import { emptyRows, names, type Relation } from "../sql/text.ts";
import type { ScanTask, StorageTask, WriteTask } from "../storage/tasks/task.ts";
import type { TaskRunner } from "../storage/tasks/task-runner.ts";
import { receive, toArrow } from "./arrow-wire.ts";
import { checkAgreement, checked, withChain } from "./chains.ts";
import { exportChanges, exportCopy, exportedJob, withSeries } from "./export-changes.ts";
import { exportedStream, exportOffsets, exportRecords } from "./export-log.ts";
import { describeExport, exportRows, rowsEstimate, statusRangesOf } from "./export-rows.ts";
import type { AnswerOf, QuestionOf, SiteReply, SiteRequest } from "./messages.ts";
import type { Site, SiteContext } from "./site.ts";
import type { Export } from "./site-spec.ts";
import { standIn } from "./sources.ts";
import { checkTicket, ticketFor } from "./tickets.ts";

type Answered = Omit<SiteReply, "path">;

/** Answers a question about one of this site's exports. `Site` has already checked that the caller may read it. */
export async function answer(
  site: Site,
  context: SiteContext,
  exported: Export,
  { question, ticket }: SiteRequest,
  signal: AbortSignal,
): Promise<Answered> {
  const snapshot = await withRedactedErrors(context.logger, exported, () => context.catalog.snapshot());
  if (ticket !== undefined) checkTicket(context.clock, snapshot, exported, question, ticket);
  if ("columns" in question) {
    checkColumnNames(Object.keys(question.columns));
    checkAgreement(`export "${exported.name}" of site "${site.spec.name}"`, question, describeExport(exported));
  }
  switch (question.kind) {
    case "describe":
      return {
        answer: {
          ...describeExport(exported),
          rows: rowsEstimate(snapshot, exported, union(question.times)),
          ...(coversAllTime(planOf(exported.source)) && { coversAllTime: true }),
        },
      };
    case "ticket":
      return {
        answer: {
          ticket: ticketFor(snapshot, exported, question.question, context.clock.now() + limits.siteAnswerMsMax),
        },
      };
    case "offsets":
      exportedStream(exported);
      return {
        answer: await withRedactedErrors(context.logger, exported, () =>
          exportOffsets(context.tasks.pages, snapshot, exported),
        ),
      };
    case "records":
      return withRows(context.tasks, signal, (task) =>
        withRedactedErrors(context.logger, exported, async () => {
          const { rows, answer } = await exportRecords(task, task.pin(snapshot), exported, question);
          return { rows: (await task.sql.table(rows)).name, answer };
        }),
      );
    case "changes": {
      const source = exportedJob(exported);
      return withRedactedErrors(context.logger, exported, async () => ({
        answer: exportChanges(await withSeries(context.catalog, snapshot, source), exported, question.after),
      }));
    }
    case "copy":
      exportedJob(exported);
      return withRows(context.tasks, signal, (task) =>
        withRedactedErrors(context.logger, exported, () => exportCopy(task, task.pin(snapshot), exported, question)),
      );
    case "rows":
      return withRows(context.tasks, signal, (task) =>
        computeRows(site, context, task, task.pin(snapshot), exported, question),
      );
  }
}

/**
 * An error that arises before an export's own steps have been applied can name a hidden column or quote its value. So
 * the details go to this site's log, and the caller learns only that the read failed.
 */
async function withRedactedErrors<T>(logger: Logger, { name }: Export, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Error && /^(Abort|Timeout)Error$/.test(error.name)) throw error;
    // An exceeded budget says nothing of the rows, and the caller can act on it.
    if (error instanceof OverBudgetError) throw error;
    logger.warn({ export: name }, `Export "${name}" could not be read. ${messageOf(error)}`);
    throw new ContinuumError("unavailable", {
      problem: `Export "${name}" could not be read.`,
      remedy: "Its site's log says why.",
    });
  }
}

/** Computes rows and streams them as a reply's body. The task lasts until they are sent, or nobody waits for them. */
async function withRows(
  tasks: TaskRunner,
  signal: AbortSignal,
  work: (task: StorageTask) => Promise<{ rows: Relation; answer: object }>,
): Promise<Answered> {
  const task = await tasks.begin(signal);
  let ended: Promise<void> | undefined;
  let isSqlRunning = true;
  const end = (): Promise<void> => {
    ended ??= task.end();
    return ended;
  };
  // If a statement is running, the signal interrupts it and its error ends the task. Otherwise we must end it here.
  signal.addEventListener("abort", () => isSqlRunning || end(), { once: true });
  try {
    const { rows, answer } = await work(task);
    const { rows: portableRows, columns } = await portable(task.sql, rows);
    const table = await task.sql.table(portableRows);
    signal.throwIfAborted();
    isSqlRunning = false;
    async function* body(): AsyncIterable<Uint8Array> {
      try {
        signal.throwIfAborted();
        isSqlRunning = true;
        for await (const chunk of toArrow(task.sql, table, columns)) {
          signal.throwIfAborted();
          isSqlRunning = false;
          yield chunk;
          signal.throwIfAborted();
          isSqlRunning = true;
        }
      } finally {
        await end();
      }
    }
    return { answer: { ...answer, rows: table.rows }, body: body() };
  } catch (error) {
    await end();
    throw error;
  }
}

/** Applies a question's steps to the export's rows, then its join, and then its partial aggregates. */
async function computeRows(
  site: Site,
  context: SiteContext,
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  exported: Export,
  question: QuestionOf<"rows">,
): Promise<{ rows: Relation; answer: Omit<AnswerOf<"rows">, "rows"> }> {
  const { as, columns, join, parts: partials } = question;
  const times = union(question.times);
  const own = standIn("own", columns);
  const supplied = new Map<Step, Relation>([
    [
      own,
      await withRedactedErrors(task.logger, exported, () =>
        exportRows(task, snapshot, exported, { as, columns, times }),
      ),
    ],
  ]);
  const answer = { statuses: { [as]: statusRangesOf(snapshot, exported.source) }, fetchedBytes: 0 };
  let plan = withChain(own, question.steps);
  if (join) {
    const other = await fetchOtherSide(site, context, task, join.other);
    supplied.set(other.step, other.rows);
    answer.statuses = { ...other.statuses, ...answer.statuses };
    answer.fetchedBytes = other.bytes;
    plan = joinPlan(join, plan, other.step);
  }
  // The plan's scans are stand-ins, so their rows come from the exchange and not from storage.
  const exchange: Exchange = { rows: async (_, step) => supplied.get(step), partials: async () => undefined };
  const { spec } = job("question", new Flow(() => own));
  const rows = await rowsOf(
    { ...evaluationOf(task, snapshot, spec, noCoverage), exchange },
    plan,
    [allTime],
    noCoverage,
  );
  if (!partials) return { rows: `(SELECT ${names(plan.columns)}, _time, _id FROM ${rows})`, answer };

  // The keys and arguments came from outside, so they may name only columns that the plan has.
  for (const key of partials.keys) columnOf(plan.columns, key);
  for (const { arg } of Object.values(partials.aggregates)) if (arg) checked(arg, plan.columns);
  const aggregate: AggregateStep = { kind: "aggregate", input: plan, ...partials, columns: {} };
  return { rows: await windowPartials(task.sql, aggregate, rows), answer };
}

type JoinQuestion = NonNullable<QuestionOf<"rows">["join"]>;

/** The request has this site's token and the asker's ticket, so the rows come only if both of us may read them. */
async function fetchOtherSide(
  site: Site,
  context: SiteContext,
  task: ScanTask,
  other: JoinQuestion["other"],
): Promise<{ step: Step; rows: Relation; statuses: AnswerOf<"rows">["statuses"]; bytes: number }> {
  const { question, ticket } = other;
  const step = standIn("theirs", withChain(standIn("theirs", question.columns), question.steps).columns);
  const reply = await site.ask({ site: other.site, name: other.name }, question, {
    ticket,
    context,
    signal: task.signal,
  });
  const { columns } = await portable(task.sql, emptyRows(step.columns));
  const { rows, bytes } = await receive(task.sql, reply.body, columns, reply.answer.rows);
  return { step, rows, statuses: reply.answer.statuses, bytes: other.site === site.spec.name ? 0 : bytes };
}

function joinPlan(join: JoinQuestion, own: Step, other: Step): Step {
  const { name, on, type, pick, beforeMs, afterMs } = join;
  const left = join.ownSide === "left" ? own : other;
  const right = join.ownSide === "left" ? other : own;
  const options = { on: Object.fromEntries(on), within: {}, type, pick } as Parameters<typeof joinStep>[3];
  return withChain({ ...joinStep(name, left, right, options), beforeMs, afterMs }, join.steps);
}
