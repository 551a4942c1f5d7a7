import { timingSafeEqual } from "node:crypto";
import type { Clock } from "../base/clock.ts";
import { ContinuumError, invalid, messageOf } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Logger } from "../base/logger.ts";
import { checkColumnNames } from "../base/schema/column.ts";
import { allTime, union } from "../base/time/ranges.ts";
import { Flow } from "../builder/flow.ts";
import { job } from "../builder/job.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { noCoverage } from "../catalog/streams/coverage.ts";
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
import { exportOffsets, exportRecords } from "./export-log.ts";
import { describeExport, exportRows, rowsEstimate, signature, statusRangesOf } from "./export-rows.ts";
import type { AnswerOf, Question, QuestionOf, SiteReply, SiteRequest } from "./messages.ts";
import type { Site, SiteContext } from "./site.ts";
import type { Export } from "./site-spec.ts";
import { standIn } from "./sources.ts";

type Answered = Omit<SiteReply, "path">;

/** What the site that holds an export says of it, to a caller who may read it. */
export async function answer(
  site: Site,
  context: SiteContext,
  exported: Export,
  { question, ticket }: SiteRequest,
  signal: AbortSignal,
): Promise<Answered> {
  const snapshot = await veiled(context.logger, exported, () => context.catalog.snapshot());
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
      return { answer: exportOffsets(snapshot, exported) };
    case "records":
      return withRows(context.tasks, signal, (task) =>
        veiled(context.logger, exported, async () => {
          const { rows, answer } = await exportRecords(task, task.pin(snapshot), exported, question);
          return { rows: (await task.sql.table(rows)).name, answer };
        }),
      );
    case "rows":
      return withRows(context.tasks, signal, (task) =>
        computeRows(site, context, task, task.pin(snapshot), exported, question),
      );
  }
}

/** What goes wrong before rows are the export's can name a hidden column or quote its value, so only our log is told. */
async function veiled<T>(logger: Logger, { name }: Export, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Error && /^(Abort|Timeout)Error$/.test(error.name)) throw error;
    // It says nothing of the rows, and the caller can act on it.
    if (error instanceof OverBudgetError) throw error;
    logger.warn({ export: name }, `Export "${name}" could not be read. ${messageOf(error)}`);
    throw new ContinuumError("unavailable", {
      problem: `Export "${name}" could not be read.`,
      remedy: "Its site's log says why.",
    });
  }
}

/** A ticket says that someone who may read an export has asked just this of it. It grants nothing. */
function ticketFor(snapshot: Snapshot, { name }: Export, question: Question, expiresAt: number): string {
  return `${expiresAt}.${signature(snapshot, "ticket", name, question, expiresAt)}`;
}

function checkTicket(clock: Clock, snapshot: Snapshot, exported: Export, question: Question, ticket: string): void {
  const expiresAt = Number.parseInt(ticket, 10);
  const [given, right] = [Buffer.from(ticket), Buffer.from(ticketFor(snapshot, exported, question, expiresAt))];
  if (given.length === right.length && timingSafeEqual(given, right) && expiresAt > clock.now()) return;
  throw invalid(
    `The ticket for "${exported.name}" is not one that its site gave, or has expired.`,
    "Ask that site for one.",
  );
}

/** The task lasts until its rows have been sent, or nobody is waiting for them. */
async function withRows(
  tasks: TaskRunner,
  signal: AbortSignal,
  work: (task: StorageTask) => Promise<{ rows: Relation; answer: object }>,
): Promise<Answered> {
  const task = await tasks.begin(signal);
  let ended: Promise<void> | undefined;
  let isReading = true;
  const end = (): Promise<void> => {
    ended ??= task.end();
    return ended;
  };
  // While a statement runs, the signal interrupts it, and the task ends as that throws.
  signal.addEventListener("abort", () => isReading || end(), { once: true });
  try {
    const { rows, answer } = await work(task);
    const { rows: carried, columns } = await portable(task.sql, rows);
    const table = await task.sql.table(carried);
    signal.throwIfAborted();
    isReading = false;
    async function* body(): AsyncIterable<Uint8Array> {
      try {
        signal.throwIfAborted();
        isReading = true;
        for await (const chunk of toArrow(task.sql, table, columns)) {
          signal.throwIfAborted();
          isReading = false;
          yield chunk;
          signal.throwIfAborted();
          isReading = true;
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

async function computeRows(
  site: Site,
  context: SiteContext,
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  exported: Export,
  question: QuestionOf<"rows">,
): Promise<{ rows: Relation; answer: Omit<AnswerOf<"rows">, "rows"> }> {
  const { as, columns, join, parts } = question;
  const times = union(question.times);
  const own = standIn("own", columns);
  const given = new Map<Step, Relation>([
    [own, await veiled(task.logger, exported, () => exportRows(task, snapshot, exported, { as, columns, times }))],
  ]);
  const answer = { statuses: { [as]: statusRangesOf(snapshot, exported.source) }, fetchedBytes: 0 };
  let plan = withChain(own, question.steps);
  if (join) {
    const { other, name, on, type, pick, beforeMs, afterMs } = join;
    const theirs = standIn(
      "theirs",
      withChain(standIn("theirs", other.question.columns), other.question.steps).columns,
    );
    // With our own token, so that they come only if we may read them; and with the asker's ticket, so only if it may too.
    const reply = await site.ask({ site: other.site, name: other.name }, other.question, {
      ticket: other.ticket,
      context,
      signal: task.signal,
    });
    const fetched = await receive(
      task.sql,
      reply.body,
      (await portable(task.sql, emptyRows(theirs.columns))).columns,
      reply.answer.rows,
    );
    given.set(theirs, fetched.rows);
    Object.assign(answer, {
      statuses: { ...reply.answer.statuses, ...answer.statuses },
      fetchedBytes: other.site === site.spec.name ? 0 : fetched.bytes,
    });
    const [left, right] = join.ownSide === "left" ? [plan, theirs] : [theirs, plan];
    const joined = joinStep(name, left, right, { on: Object.fromEntries(on), within: {}, type, pick } as Parameters<
      typeof joinStep
    >[3]);
    plan = withChain({ ...joined, beforeMs, afterMs }, join.steps);
  }
  const exchange: Exchange = { rows: async (_, step) => given.get(step), partials: async () => undefined };
  const { spec } = job("question", new Flow(() => own));
  const rows = await rowsOf(
    { ...evaluationOf(task, snapshot, spec, noCoverage), exchange },
    plan,
    [allTime],
    noCoverage,
  );
  if (!parts) return { rows: `(SELECT ${names(plan.columns)}, _time, _id FROM ${rows})`, answer };
  for (const key of parts.keys) columnOf(plan.columns, key);
  for (const { arg } of Object.values(parts.aggregates)) if (arg) checked(arg, plan.columns);
  const aggregate: AggregateStep = { kind: "aggregate", input: plan, ...parts, columns: {} };
  return { rows: await windowPartials(task.sql, aggregate, rows), answer };
}
