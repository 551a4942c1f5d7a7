import { taskGroup } from "../base/concurrency.ts";
import { ContinuumError, isKind, messageOf } from "../base/errors.ts";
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
import { receive } from "./arrow-wire.ts";
import { chainOf, isPlainData } from "./chains.ts";
import { joinedRows, partialsBytes, rowBytes, rowsAfter } from "./estimates.ts";
import type { Chain, QuestionOf, StatusRanges } from "./messages.ts";
import { down, type Site } from "./site.ts";
import { type ExportName, exportText } from "./sources.ts";

/** Where an export was found, and about how many of its rows a query reaches. */
export interface Found {
  readonly path: readonly string[];
  readonly rows: number;
}

/** Steps over one export, all of which its site can apply. */
interface Selection {
  readonly step: Step;
  readonly stream: StreamSpec;
  readonly from: ExportName;
  readonly steps: Chain;
}

type Question = QuestionOf<"rows">;

/** Has the sites that hold a query's records do all of it that they can. */
export class RemoteSteps implements Exchange {
  /** By stream: what each answer said of its times. */
  readonly statuses = new Map<string, StatusRanges[]>();
  /** By stream: why its site gave nothing. */
  readonly missing: Map<string, string>;
  readonly #transfers: Transfer[] = [];
  readonly #joins = new Map<JoinStep, JoinChoice>();
  readonly #site: Site;
  readonly #found: ReadonlyMap<string, Found>;

  constructor(site: Site, found: ReadonlyMap<string, Found>, missing: Map<string, string>) {
    [this.#site, this.#found, this.missing] = [site, found, missing];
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
    return this.#compute(task, step, times, undefined);
  }

  async partials(evaluation: Evaluation, step: AggregateStep, times: Ranges): Promise<Relation | undefined> {
    const { task, coverage } = evaluation;
    if (!Object.values(step.aggregates).every(({ arg }) => !arg || isPlainData(arg))) return undefined;
    const branchesOf = (input: Step): Step[] => (input.kind === "union" ? input.inputs.flatMap(branchesOf) : [input]);
    const parts: Relation[] = [];
    for (const branch of branchesOf(step.input)) {
      const here = async (): Promise<Relation> =>
        (
          await portable(
            task.sql,
            await windowPartials(task.sql, step, await rowsOf(evaluation, branch, times, coverage)),
          )
        ).rows;
      parts.push((await this.#compute(task, branch, times, step)) ?? (await here()));
    }
    return unionAll(parts);
  }

  /** A step's rows, or their parts for an aggregate, from another site. Undefined if no one site can give them. */
  async #compute(
    task: SqlTask,
    step: Step,
    times: Ranges,
    aggregate: AggregateStep | undefined,
  ): Promise<Relation | undefined> {
    const { base, steps } = chainOf(step);
    const selection = selectionOf(step);
    const sides = base.kind === "join" && !this.#joins.has(base) ? [base.left, base.right].map(selectionOf) : [];
    const [left, right] = sides;
    if (!selection && !(left && right)) return undefined;
    const none = emptyRows(step.columns);
    const empty = await portable(task.sql, aggregate ? await windowPartials(task.sql, aggregate, none) : none);
    const { window, keys, aggregates } = aggregate ?? {};
    const parts = (aggregate && { window, keys, aggregates }) as Question["parts"];
    const bytesFor = (rows: number): number =>
      aggregate ? partialsBytes(aggregate, rows) : rows * rowBytes(step.columns);
    const gives = aggregate ? "parts" : "rows";
    if (selection) {
      if (this.missing.has(selection.stream.name)) return empty.rows;
      try {
        const { rows, note } = await this.#fetch(
          task,
          selection,
          { ...questionOf(selection, times), parts },
          empty.columns,
        );
        note(gives, bytesFor(this.#rowsIn(selection)));
        return rows;
      } catch (error) {
        // The other site fails on a bad value. Asked for less, it sends the record, and this site leaves it out.
        const mayBeBadValue = hasPendingChecks(step) || (aggregate !== undefined && canGoDirect(aggregate));
        if (isKind(error, "invalid") && mayBeBadValue) return undefined;
        if (!isKind(error, "unavailable") || task.signal?.aborted) throw error;
        this.missing.set(selection.stream.name, error.problem);
        return empty.rows;
      }
    }
    if (base.kind !== "join" || !left || !right || [left, right].some(({ stream }) => this.missing.has(stream.name)))
      return undefined;

    const [leftTimes = [], rightTimes = []] = inputTimes(base, times, []);
    const resultBytes = bytesFor(rowsAfter(joinedRows(base, this.#rowsIn(left), this.#rowsIn(right)), steps));
    const moved = (side: Selection, to: string): number =>
      this.#holderOf(side) === to ? 0 : this.#rowsIn(side) * rowBytes(side.step.columns);
    const own = this.#site.spec.name;
    const shipping = (sent: Selection, host: Selection): number =>
      moved(sent, this.#holderOf(host)) + (this.#holderOf(host) === own ? 0 : resultBytes);
    const options: { strategy: JoinChoice["chosen"]; estimatedBytes: number; refused?: string }[] = [
      { strategy: "both to the asker", estimatedBytes: Math.round(moved(left, own) + moved(right, own)) },
      { strategy: "left to right", estimatedBytes: Math.round(shipping(left, right)) },
      { strategy: "right to left", estimatedBytes: Math.round(shipping(right, left)) },
    ];
    for (const option of options.sort((a, b) => a.estimatedBytes - b.estimatedBytes)) {
      this.#joins.set(base, { name: base.name, chosen: option.strategy, options });
      if (option.strategy === "both to the asker") break;
      const ownSide = option.strategy === "left to right" ? "right" : "left";
      const [host, sent] = ownSide === "left" ? [left, right] : [right, left];
      const [hostTimes, sentTimes] = ownSide === "left" ? [leftTimes, rightTimes] : [rightTimes, leftTimes];
      try {
        const question = questionOf(sent, sentTimes);
        const { answer } = await this.#site.ask(
          sent.from,
          { kind: "ticket", question },
          this.#wayTo(sent, task.signal),
        );
        const other = { site: this.#holderOf(sent), name: sent.from.name, question, ticket: answer.ticket };
        const { name, beforeMs, afterMs, type, pick } = base;
        const on = base.leftKeys.map((key, at): [string, string] => [key, base.rightKeys[at] ?? ""]);
        const join = { other, ownSide, name, on, beforeMs, afterMs, type, pick, steps } as const;
        const { rows, note, fetchedBytes } = await this.#fetch(
          task,
          host,
          { ...questionOf(host, hostTimes), join, parts },
          empty.columns,
        );
        const estimatedBytes = Math.round(moved(sent, this.#holderOf(host)));
        this.#transfers.push({
          name: exportText(sent.from),
          gives: "rows",
          from: other.site,
          to: this.#holderOf(host),
          via: [],
          estimatedBytes,
          bytes: fetchedBytes,
        });
        note(`joined ${gives}`, resultBytes);
        return rows;
      } catch (error) {
        // Most often the one site may not read the other's records, and only it knows that.
        if (!(error instanceof ContinuumError) || task.signal?.aborted) throw error;
        option.refused = error.problem;
      }
    }
    return undefined;
  }

  /** A long answer is waited for only while its site goes on answering short questions. */
  async #fetch(task: SqlTask, selection: Selection, question: Question, columns: Parameters<typeof receive>[2]) {
    const site = this.#site;
    const [holder, ended] = [this.#holderOf(selection), new AbortController()];
    let fetched: (Awaited<ReturnType<typeof receive>> & { path: readonly string[]; fetchedBytes: number }) | undefined;
    const fetch = async (stop: AbortSignal): Promise<void> => {
      const { path, answer, body } = await site.ask(selection.from, question, this.#wayTo(selection, stop));
      const received = await receive(task.sql, body, columns, answer.rows).catch((error: unknown) => {
        throw isKind(error, "unavailable")
          ? error
          : down(holder, `its rows broke off, or are not what was asked for (${messageOf(error)})`);
      });
      for (const [stream, status] of Object.entries(answer.statuses))
        this.statuses.set(stream, [...(this.statuses.get(stream) ?? []), status]);
      fetched = { ...received, path, fetchedBytes: answer.fetchedBytes };
      ended.abort();
    };
    const watch = async (stop: AbortSignal): Promise<void> => {
      for (
        await site.context.clock.sleep(site.spec.timeoutMs, stop);
        !stop.aborted;
        await site.context.clock.sleep(site.spec.timeoutMs, stop)
      )
        await site.ask(selection.from, { kind: "describe", times: [] }, this.#wayTo(selection, stop));
    };
    await taskGroup(task.signal ? AbortSignal.any([task.signal, ended.signal]) : ended.signal, [fetch, watch]);
    task.signal?.throwIfAborted();
    const { rows, bytes, path, fetchedBytes } = fetched as NonNullable<typeof fetched>;
    const isOwn = holder === site.spec.name;
    const note = (gives: Transfer["gives"], estimate: number): void => {
      const sizes = isOwn ? { estimatedBytes: 0, bytes: 0 } : { estimatedBytes: Math.round(estimate), bytes };
      this.#transfers.push({
        name: exportText(selection.from),
        gives,
        from: holder,
        to: site.spec.name,
        via: path.slice(0, -1),
        ...sizes,
      });
    };
    return { rows, note, fetchedBytes };
  }

  #wayTo(
    { stream }: Selection,
    signal: AbortSignal | undefined,
  ): { route: readonly string[] | undefined; signal: AbortSignal | undefined } {
    return { route: this.#found.get(stream.name)?.path, signal };
  }

  #holderOf({ stream }: Selection): string {
    return this.#found.get(stream.name)?.path.at(-1) ?? "";
  }

  #rowsIn({ stream, steps }: Selection): number {
    return rowsAfter(this.#found.get(stream.name)?.rows ?? 0, steps);
  }
}

function selectionOf(step: Step): Selection | undefined {
  const { base, steps } = chainOf(step);
  return base.kind === "scan" && base.stream.remote
    ? { step, stream: base.stream, from: base.stream.remote, steps }
    : undefined;
}

function questionOf({ stream, steps }: Selection, times: Ranges): Omit<Question, "join" | "parts"> {
  return { kind: "rows", as: stream.name, columns: stream.columns, times: [...times], steps };
}
