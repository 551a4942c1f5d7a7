import { ContinuumError, isKind } from "../base/errors.ts";
import type { Schema } from "../base/schema/data-type.ts";
import type { Ranges } from "../base/time/ranges.ts";
import { canGoDirect } from "../operators/aggregate/direct.ts";
import { windowPartials } from "../operators/aggregate/partials.ts";
import type { AggregateStep } from "../operators/aggregate/step.ts";
import { hasPendingChecks } from "../operators/common/analysis/fallible-steps.ts";
import { inputTimes } from "../operators/common/analysis/reach.ts";
import type { Evaluation, Exchange } from "../operators/common/evaluation/evaluation.ts";
import { rowsOf } from "../operators/evaluate.ts";
import type { JoinStep } from "../operators/join/step.ts";
import type { Step } from "../operators/step.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { Explanation, JoinChoice, Transfer } from "../serving/reports/site-reports.ts";
import { portable } from "../sql/portable.ts";
import { emptyRows, type Relation, unionAll } from "../sql/text.ts";
import type { SqlTask } from "../storage/tasks/task.ts";
import { chainOf, isPlainData } from "./chains.ts";
import { joinedRows, partialsBytes, rowBytes, rowsAfter } from "./estimates.ts";
import { fetchRows } from "./fetch-rows.ts";
import type { Chain, QuestionOf, StatusRanges } from "./messages.ts";
import { bytesToMove, joinOptions } from "./plan-join.ts";
import { type Found, questionOf, type Selection, selectionOf } from "./selection.ts";
import type { Site } from "./site.ts";
import { exportText } from "./sources.ts";

type Question = QuestionOf<"rows">;

/** What is wanted from another site: a step's rows at some times or, with `aggregate`, their partial aggregates. */
interface Wanted {
  readonly task: SqlTask;
  readonly step: Step;
  readonly times: Ranges;
  readonly aggregate: AggregateStep | undefined;
}

/** A join of two exports, with the steps after it that the joining site can apply too. */
interface RemoteJoin<S extends JoinStep = JoinStep> {
  readonly step: S;
  readonly left: Selection;
  readonly right: Selection;
  readonly stepsAfter: Chain;
}

interface Fetched {
  readonly rows: Relation;
  readonly bytes: number;
  readonly path: readonly string[];
  /** What the answering site itself fetched, as the other side of a join. */
  readonly joinInputBytes: number;
}

/** Pushes a query's filters, joins and partial aggregates down to the sites that have its records. */
export class RemoteSteps implements Exchange {
  /** By stream: the status ranges that came with each answer. */
  readonly statuses = new Map<string, StatusRanges[]>();
  /** By stream: why its site gave nothing. */
  readonly missing: Map<string, string>;
  readonly #transfers: Transfer[] = [];
  readonly #joins = new Map<JoinStep, JoinChoice>();
  readonly #site: Site;
  readonly #found: ReadonlyMap<string, Found>;

  constructor(site: Site, found: ReadonlyMap<string, Found>, missing: Map<string, string>) {
    this.#site = site;
    this.#found = found;
    this.missing = missing;
  }

  explain(streams: readonly StreamSpec[]): Explanation {
    const missing = streams.flatMap(({ name, remote }) => {
      const problem = this.missing.get(name);
      return remote && problem ? [{ site: remote.site ?? null, name: remote.name, problem }] : [];
    });
    const sum = (field: "estimatedBytes" | "bytes"): number =>
      this.#transfers.reduce((all, each) => all + each[field], 0);
    return {
      transfers: this.#transfers,
      joins: [...this.#joins.values()],
      missing,
      estimatedBytes: sum("estimatedBytes"),
      bytes: sum("bytes"),
    };
  }

  rows({ task }: Evaluation, step: Step, times: Ranges): Promise<Relation | undefined> {
    return this.#pushDown({ task, step, times, aggregate: undefined });
  }

  async partials(evaluation: Evaluation, step: AggregateStep, times: Ranges): Promise<Relation | undefined> {
    const { task, coverage } = evaluation;
    if (!Object.values(step.aggregates).every(({ arg }) => !arg || isPlainData(arg))) return undefined;
    const computeHere = async (branch: Step): Promise<Relation> => {
      const rows = await rowsOf(evaluation, branch, times, coverage);
      const partials = await portable(task.sql, await windowPartials(task.sql, step, rows));
      return partials.rows;
    };
    const partials: Relation[] = [];
    for (const branch of branchesOf(step.input)) {
      const fetched = await this.#pushDown({ task, step: branch, times, aggregate: step });
      partials.push(fetched ?? (await computeHere(branch)));
    }
    return unionAll(partials);
  }

  /** Undefined if no one site can give what is wanted. The caller then computes the step here, from its inputs. */
  async #pushDown(wanted: Wanted): Promise<Relation | undefined> {
    const selection = selectionOf(wanted.step, this.#found);
    if (selection) return this.#pushDownSelection(wanted, selection);

    const { base, steps } = chainOf(wanted.step);
    if (base.kind !== "join" || this.#joins.has(base)) return undefined;
    const left = selectionOf(base.left, this.#found);
    const right = selectionOf(base.right, this.#found);
    return left && right && this.#pushDownJoin(wanted, { step: base, left, right, stepsAfter: steps });
  }

  /** A site that is down gives no rows, and is noted in `missing`. */
  async #pushDownSelection(wanted: Wanted, selection: Selection): Promise<Relation | undefined> {
    const { task, step, times, aggregate } = wanted;
    const empty = await emptyAnswer(wanted);
    if (this.missing.has(selection.stream.name)) return empty.rows;
    try {
      const question = { ...questionOf(selection, times), parts: partialsQuestion(aggregate) };
      const fetched = await this.#fetch(task, selection, question, empty.columns);
      this.#noteTransfer(selection, fetched, aggregate ? "parts" : "rows", answerBytes(wanted, selection.rows));
      return fetched.rows;
    } catch (error) {
      // A bad value fails the step at the other site. If we ask for the step's input instead, the record arrives, and
      // this site leaves it out.
      const mayBeBadValue = hasPendingChecks(step) || (aggregate !== undefined && canGoDirect(aggregate));
      if (isKind(error, "invalid") && mayBeBadValue) return undefined;
      if (!isKind(error, "unavailable") || task.signal?.aborted) throw error;
      this.missing.set(selection.stream.name, error.problem);
      return empty.rows;
    }
  }

  /** Tries the places for a join from the cheapest on, until one works or it is cheapest to join here. */
  async #pushDownJoin(wanted: Wanted, join: RemoteJoin): Promise<Relation | undefined> {
    const { step, left, right, stepsAfter } = join;
    const { columns } = await emptyAnswer(wanted);
    if (this.missing.has(left.stream.name) || this.missing.has(right.stream.name)) return undefined;

    const resultBytes = answerBytes(wanted, rowsAfter(joinedRows(step, left.rows, right.rows), stepsAfter));
    const options = joinOptions(left, right, this.#site.spec.name, resultBytes);
    for (const option of options) {
      this.#joins.set(step, { name: step.name, chosen: option.strategy, options });
      if (option.strategy === "both to the asker") break;
      if (!canRunAtHost(step)) {
        option.refused = 'A full join, or one with "where", runs only at the asker.';
        continue;
      }
      const hostSide = option.strategy === "left to right" ? "right" : "left";
      try {
        const fetched = await this.#joinAt(hostSide, wanted, { ...join, step }, columns);
        this.#noteTransfer(join[hostSide], fetched, wanted.aggregate ? "joined parts" : "joined rows", resultBytes);
        return fetched.rows;
      } catch (error) {
        // Most often the host may not read the other side's records, which we can learn only by asking.
        if (!(error instanceof ContinuumError) || wanted.task.signal?.aborted) throw error;
        option.refused = error.problem;
      }
    }
    return undefined;
  }

  /** Has the site of one side, the host, fetch the other side and join the two. */
  async #joinAt(
    hostSide: "left" | "right",
    wanted: Wanted,
    join: RemoteJoin<HostedJoin>,
    columns: Schema,
  ): Promise<Fetched> {
    const { task } = wanted;
    const sentSide = hostSide === "left" ? "right" : "left";
    const host = join[hostSide];
    const sent = join[sentSide];
    const [leftTimes = [], rightTimes = []] = inputTimes(join.step, wanted.times, []);
    const times = { left: leftTimes, right: rightTimes };

    // The ticket shows the sending site that we, and not only the host, may read its rows.
    const sentQuestion = questionOf(sent, times[sentSide]);
    const { answer } = await this.#site.ask(
      sent.from,
      { kind: "ticket", question: sentQuestion },
      { route: sent.route, signal: task.signal },
    );
    const other = { site: sent.site, name: sent.from.name, question: sentQuestion, ticket: answer.ticket };

    const { name, leftKeys, rightKeys, beforeMs, afterMs, type, pick } = join.step;
    const on = leftKeys.map((key, at): [string, string] => [key, rightKeys[at] ?? ""]);
    const question: Question = {
      ...questionOf(host, times[hostSide]),
      join: { other, ownSide: hostSide, name, on, beforeMs, afterMs, type, pick, steps: join.stepsAfter },
      parts: partialsQuestion(wanted.aggregate),
    };
    const fetched = await this.#fetch(task, host, question, columns);
    this.#transfers.push({
      name: exportText(sent.from),
      gives: "rows",
      from: sent.site,
      to: host.site,
      via: [],
      estimatedBytes: Math.round(bytesToMove(sent, host.site)),
      bytes: fetched.joinInputBytes,
    });
    return fetched;
  }

  async #fetch(task: SqlTask, selection: Selection, question: Question, columns: Schema): Promise<Fetched> {
    const { answer, ...fetched } = await fetchRows<"rows">(this.#site, task, selection, question, columns);
    for (const [stream, status] of Object.entries(answer.statuses))
      this.statuses.set(stream, [...(this.statuses.get(stream) ?? []), status]);
    return { ...fetched, joinInputBytes: answer.fetchedBytes };
  }

  /** Rows of this site's own exports cross no network, so they count as no bytes. */
  #noteTransfer(selection: Selection, fetched: Fetched, gives: Transfer["gives"], estimatedBytes: number): void {
    const asker = this.#site.spec.name;
    const isOwn = selection.site === asker;
    this.#transfers.push({
      name: exportText(selection.from),
      gives,
      from: selection.site,
      to: asker,
      via: fetched.path.slice(0, -1),
      estimatedBytes: isOwn ? 0 : Math.round(estimatedBytes),
      bytes: isOwn ? 0 : fetched.bytes,
    });
  }
}

type HostedJoin = JoinStep & { readonly type: Exclude<JoinStep["type"], "full"> };

/**
 * A host gives a row for all that it is sent, but a full join is sent more than the times that are wanted. And a site that
 * runs an earlier release would pass over a condition without a word.
 */
function canRunAtHost(step: JoinStep): step is HostedJoin {
  return step.type !== "full" && !step.where;
}

function branchesOf(step: Step): Step[] {
  return step.kind === "union" ? step.inputs.flatMap(branchesOf) : [step];
}

/** An answer with no rows, which says what columns a real one must have. */
async function emptyAnswer({ task, step, aggregate }: Wanted): Promise<{ rows: Relation; columns: Schema }> {
  const none = emptyRows(step.columns);
  return portable(task.sql, aggregate ? await windowPartials(task.sql, aggregate, none) : none);
}

function answerBytes({ step, aggregate }: Wanted, rows: number): number {
  return aggregate ? partialsBytes(aggregate, rows) : rows * rowBytes(step.columns);
}

function partialsQuestion(aggregate: AggregateStep | undefined): Question["parts"] {
  if (!aggregate) return undefined;
  const { window, keys, aggregates } = aggregate;
  return { window, keys, aggregates } as Question["parts"];
}
