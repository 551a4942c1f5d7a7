import { type Continuum, type Job, job, type ResultRow } from "continuum-pipeline";
import { expect } from "vitest";
import { limits } from "../../core/base/limits.ts";
import { allStreamsOf, processesOf, timerStepsOf } from "../../core/operators/common/analysis/tree.ts";
import { reducesInBulk } from "../../core/operators/common/live/catch-up.ts";
import { spill, statesOf } from "../core/operator-states.ts";
import { type Path, runBy, withLimits } from "../core/paths.ts";
import { columnsOnly, Project } from "../core/project.ts";
import { beginning, type Item, type LoggedRecord } from "../reference/items.ts";
import { all, bag, evaluate, expectJoinStates, expectRejectsToBe } from "./agreement.ts";
import {
  type Arrival,
  type History,
  partitions,
  type Round,
  type StateUpset,
  sourceNames,
  type Upset,
} from "./histories.ts";
import { type PlanTwin, planOf, type Sources, streamsAndTablesOf } from "./plan-twins.ts";
import type { StepRecipe } from "./recipes.ts";
import { contentOf, messageOf } from "./tables.ts";
import type { JobTwin, Pair, World } from "./twin.ts";
import { TooLarge } from "./twin.ts";

type Results = { readonly rows: ResultRow<Pair>[] } & Awaited<ReturnType<Continuum["rejects"]>>;

/** A job's rows and rejects with their ids, in a form that compares. */
interface Outcome {
  readonly rows: readonly string[];
  readonly rejects: readonly string[];
}

function outcomeOf(jobs: readonly Results[]): Outcome[] {
  return jobs.map(({ rows, rejects }) => ({ rows: bag(rows), rejects: bag(rejects) }));
}

/** What the plays of one history share. */
interface Script {
  readonly history: History;
  readonly streams: Sources;
  readonly twin: PlanTwin;
}

const forgetfulLimits = { stateIdleMs: 0, statePressedIdleMs: 0 };

/** A history being played to the engine. */
export class Play {
  readonly project: Project;
  /** Each comes after the jobs that it reads. */
  readonly jobs: readonly JobTwin[];
  #hasRerunNewRecords = false;
  readonly #history: History;
  readonly #records: LoggedRecord[] = [];

  private constructor(project: Project, jobs: readonly JobTwin[], history: History) {
    this.project = project;
    this.jobs = jobs;
    this.#history = history;
  }

  /**
   * Plays a history three times. The first play mixes the paths, suffers every upset, and is held to the reference after
   * each run, when `afterRun` may check more. The others go only by ticks and only in bulk, and must give what it gave.
   */
  static async through(
    recipe: readonly StepRecipe[],
    history: History,
    afterRun?: (play: Play) => Promise<void>,
  ): Promise<void> {
    const isRead = (name: string): boolean => recipe.some((step) => "table" in step && step.table === name);
    const streams = streamsAndTablesOf(history).filter(({ name, spec }) => !spec.table || isRead(name));
    const script = { history, streams, twin: planOf(recipe, streams, history.scale[1]) };
    try {
      const outcomes = await Play.#inNewProject(script, undefined, (play) => play.#playMixed(afterRun));
      for (const path of ["tick", "bulk"] as const)
        await Play.#inNewProject(script, 1, (play) => play.#playBy(path, outcomes));
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
    }
  }

  /** The plays differ in DuckDB's threads too, since no result may depend on those. */
  static async #inNewProject<T>(
    script: Script,
    threads: number | undefined,
    body: (play: Play) => Promise<T>,
  ): Promise<T> {
    const { twin, streams, history } = script;
    const jobs = [...twin.above, { job: job("subject", twin.flow), twin }];
    const project = await Project.open({ jobs: jobs.map((each) => each.job), streams, partitions, threads });
    try {
      const play = new Play(project, jobs, history);
      return await withLimits({ ...history.limits, ...(history.isForgetful && forgetfulLimits) }, () => body(play));
    } finally {
      await project.close();
    }
  }

  async #playMixed(afterRun?: (play: Play) => Promise<void>): Promise<Outcome[][]> {
    const outcomes: Outcome[][] = [];
    for (const [at, round] of this.#history.rounds.entries()) {
      const { arrivals, before = [], after = [], path = "push" } = round;
      await this.#append(arrivals);
      // Where the reference has no answer, the engine must still agree with itself.
      const expected = this.jobs.map(({ twin }) => evaluate(twin, this.#records, this.#history));
      for (const upset of before) await this.#upset(upset);
      const takesPartials = this.jobs.every(({ job }) => reducesInBulk(job.spec.plan));
      await this.#run(round, at, path === "partials" && !takesPartials ? "push" : path);
      const results = await this.#results();
      for (const [index, { job }] of this.jobs.entries()) {
        const answer = expected[index];
        if (answer) await this.#check(job, results[index] as Results, answer, `round ${at}, of ${job.name}`);
      }
      outcomes.push(outcomeOf(results));
      await afterRun?.(this);
      if (after.length > 0) await this.#changesNothing(after, outcomeOf(results));
    }
    const last = outcomes.at(-1) as Outcome[];
    await this.#changesNothing(["rerun all"], last);
    await this.#changesNothing(["trim", "lose cache", "rerun all"], last);
    return outcomes;
  }

  async #playBy(path: Path, outcomes: readonly Outcome[][]): Promise<void> {
    for (const [at, { arrivals, state }] of this.#history.rounds.entries()) {
      await this.#append(arrivals);
      // Bulk is the slowest path, so it takes two rounds at a time.
      const roundsLeft = outcomes.length - 1 - at;
      if (path === "bulk" && roundsLeft % 2 === 1) continue;
      await this.#run({ arrivals, state }, at, path);
      expect(outcomeOf(await this.#results()), `round ${at}, by ${path} alone`).toEqual(outcomes[at]);
    }
  }

  /** Fails if the records took any other path, since a fall back to bulk would give the right rows too. */
  async #run({ arrivals, before = [], state = [] }: Round, at: number, path: Path): Promise<void> {
    for (const upset of state) this.#upsetState(upset);
    const { warnings } = this.project;
    const warningsBefore = warnings.length;
    const taken = await runBy(this.project, path);
    const when = `round ${at}, by ${path}`;
    expect(warnings.slice(warningsBefore), `warnings in ${when}`).toEqual([]);

    const allowed = new Set([path]);
    // A job's first results are computed in bulk, though before a tick they are of no records.
    if (at === 0) allowed.add("bulk");
    // A `process` job goes live only as a whole, and a re-run of a range leaves the other times behind.
    const plans = this.jobs.map(({ job }) => job.spec.plan);
    // If it met new records its calls differ from the saved ones, so those times take bulk at their next change too.
    if (before.some(Array.isArray)) this.#hasRerunNewRecords = true;
    if (plans.some((plan) => processesOf(plan).length > 0) && this.#hasRerunNewRecords) allowed.add("bulk");
    // These upsets read the new records themselves, and so leave none for a tick.
    const isAlreadyRead = before.some((upset) => upset === "archive" || upset === "trim" || Array.isArray(upset));
    if (path === "tick" && isAlreadyRead) allowed.add("push");
    // Only a tick hands one job's changes to another. A refresh computes the rows that they affect anew.
    const isHandedOn = path === "tick" && !isAlreadyRead;
    if (this.jobs.length > 1 && !isHandedOn) allowed.add("bulk");
    const read = arrivals.filter(([stream]) => plans.flatMap(allStreamsOf).some(({ name }) => name === stream));
    // A truncate changes every key, and is left to bulk.
    const hasTruncate = read.some(([, , , , , change]) => change === "truncate");
    if (hasTruncate) allowed.add("bulk").add("push");
    // The frontier moves only after the tick, so a refresh fires the timers that it then passes.
    const firesAfterTick = path === "tick" && plans.some((plan) => timerStepsOf(plan).length > 0);
    if (firesAfterTick) allowed.add("push");
    if (firesAfterTick && this.jobs.length > 1) allowed.add("bulk");
    expect(
      taken.filter((each) => !allowed.has(each)),
      `other paths in ${when}`,
    ).toEqual([]);

    if (!isHandedOn || read.length === 0 || hasTruncate) return;
    if (firesAfterTick) expect(taken, `the paths in ${when}`).toContain("tick");
    else expect(taken.at(-1), `the last path in ${when}`).toBe("tick");
  }

  #upsetState(upset: StateUpset): void {
    if (upset === "age") this.project.clock.skip(limits.stateIdleMs + 1);
    for (const state of statesOf(this.project)) {
      if (typeof upset !== "string")
        state.forget([{ from: this.#timeOf(upset[0]), to: this.#timeOf(upset[0] + upset[1]) }]);
      else if (upset === "clear") state.clear();
      else if (upset === "evict") state.evictSome();
      else if (upset === "spill") spill(state);
    }
  }

  async #results(): Promise<Results[]> {
    const { app } = this.project;
    const results: Results[] = [];
    for (const { job } of this.jobs)
      results.push({ rows: await app.query(job), ...(await app.rejects(job, { limit: all })) });
    return results;
  }

  async #append(arrivals: readonly Arrival[]): Promise<void> {
    for (const stream of sourceNames) {
      const messages = arrivals
        .filter(([name]) => name === stream)
        .map((arrival) => {
          const [, partition, tick] = arrival;
          const content = contentOf(arrival, this.#timeOf(tick));
          const offset = this.#records.filter((each) => each.stream === stream && each.partition === partition).length;
          this.#records.push({ ...content, partition, offset });
          return { partition, ...messageOf(content) };
        });
      if (messages.length > 0) await this.project.log.append(stream, [messages]);
    }
  }

  #timeOf(tick: number): number {
    return this.#history.scale[0] + tick * this.#history.scale[1];
  }

  /** Gives the reports of its re-runs. */
  async #upset(upset: Upset | "rerun all"): Promise<object[]> {
    const { project, jobs } = this;
    const reports: object[] = [];
    if (upset === "rerun all") for (const { job } of jobs) reports.push(await project.app.rerun(job));
    else if (typeof upset !== "string") {
      const [from, ticks] = upset;
      const { job } = jobs[from % jobs.length] as JobTwin;
      reports.push(await project.app.rerun(job, { from: this.#timeOf(from), to: this.#timeOf(from + ticks) }));
    } else if (upset === "wait") project.clock.skip(11 * 60_000);
    else if (upset === "archive" || upset === "trim") await project.app.archive({ trim: upset === "trim" });
    else await project.reopen({ loseCache: upset === "lose cache" });
    return reports;
  }

  async #changesNothing(upsets: readonly (Upset | "rerun all")[], before: readonly Outcome[]): Promise<void> {
    for (const upset of upsets) {
      for (const report of await this.#upset(upset))
        expect(report, `re-run ${upset}`).toMatchObject({ added: 0, changed: 0, removed: 0 });
    }
    expect(outcomeOf(await this.#results()), `after ${upsets.join(", ")}`).toEqual(before);
  }

  async #check(
    job: Job<Pair>,
    results: Results,
    { items, world }: { items: readonly Item[]; world: World },
    when: string,
  ): Promise<void> {
    const { app } = this.project;
    const { rows } = results;
    expect(bag(rows.map(columnsOnly)), `rows in ${when}`).toEqual(bag(items.map(({ row }) => row)));
    expect(new Set(rows.map((row) => row._id)).size, `ids in ${when}`).toBe(rows.length);
    expect(rows.filter((row) => row._status !== "complete" && row._status !== "provisional")).toEqual([]);

    const [from, to] = [this.#timeOf(10), this.#timeOf(20)];
    const within = items.filter(({ time }) => time === beginning || (from <= time && time < to)).map(({ row }) => row);
    expect(bag((await app.query(job, { from, to })).map(columnsOnly)), `a range in ${when}`).toEqual(bag(within));

    expectRejectsToBe(results, world, when);
    if (world.joins.size > 0) await this.#checkJoins(job, world, when);
  }

  async #checkJoins(job: Job<Pair>, world: World, when: string): Promise<void> {
    const { app } = this.project;
    const listed = await expectJoinStates(app, job, world, when);
    const summaries = (await app.joins(job, { summary: true })).joins ?? [];
    expect(summaries.map(({ name }) => name).sort()).toEqual([...world.joins.keys()].sort());
    for (const name of world.joins.keys()) {
      const records = listed.filter((record) => record.join === name);
      const isLookup = job.spec.joins.some((step) => step.name === name && step.kind === "lookup");
      for (const side of isLookup ? (["left"] as const) : (["left", "right"] as const)) {
        const count = (state: string): number =>
          records.filter((each) => each.side === side && each.state === state).length;
        const counts = { matched: count("matched"), pending: count("pending"), expired: count("expired") };
        expect(summaries.find((summary) => summary.name === name)?.[side]).toMatchObject(counts);
      }
    }
  }
}
