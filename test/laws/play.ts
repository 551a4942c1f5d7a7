import { type Job, job } from "continuum-pipeline";
import { expect } from "vitest";
import { columnsOnly, Project } from "../core/project.ts";
import { beginning, type Item, type LoggedRecord } from "../reference/items.ts";
import { all, bag, evaluate, expectJoinStates, expectRejects } from "./agreement.ts";
import { type Arrival, type History, partitions, streamNames, type Upset } from "./histories.ts";
import { planOf, streamsOf, TooLarge } from "./plan-twins.ts";
import type { StepRecipe } from "./recipes.ts";
import type { Pair, Twin, World } from "./twin.ts";

/** A history being played to the engine and to the reference. */
export class Play {
  readonly project: Project;
  readonly job: Job<Pair>;
  readonly #history: History;
  readonly #twin: Twin;
  readonly #records: LoggedRecord[] = [];

  private constructor(project: Project, subject: Job<Pair>, twin: Twin, history: History) {
    [this.project, this.job, this.#twin, this.#history] = [project, subject, twin, history];
  }

  /** Holds the engine to the reference after every run. `afterRun` may check more. */
  static async through(
    recipe: readonly StepRecipe[],
    history: History,
    afterRun?: (play: Play) => Promise<void>,
  ): Promise<void> {
    const streams = streamsOf(history);
    const twin = planOf(recipe, streams, history.scale[1]);
    const subject = job("subject", twin.flow);
    const project = await Project.open({ jobs: [subject], streams, partitions });
    try {
      await new Play(project, subject, twin, history).#play(afterRun);
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
    } finally {
      await project.close();
    }
  }

  async #play(afterRun?: (play: Play) => Promise<void>): Promise<void> {
    for (const [at, { arrivals, before = [], after = [] }] of this.#history.rounds.entries()) {
      await this.#append(arrivals);
      // Where the reference has no answer, the engine must still agree with itself.
      const expected = evaluate(this.#twin, this.#records, this.#history);
      for (const upset of before) await this.#upset(upset);
      await this.project.run();
      if (expected) await this.#check(expected, `round ${at}`);
      await afterRun?.(this);
      if (after.length > 0) await this.#changesNothing(after);
    }
    await this.#changesNothing(["rerun all"]);
    await this.#changesNothing(["trim", "lose cache", "rerun all"]);
  }

  async #append(arrivals: readonly Arrival[]): Promise<void> {
    for (const stream of streamNames) {
      const messages = arrivals
        .filter(([name]) => name === stream)
        .map(([, partition, tick, k, v]) => {
          const time = this.#timeOf(tick);
          const offset = this.#records.filter((each) => each.stream === stream && each.partition === partition).length;
          const row = { at: new Date(time), k, v };
          this.#records.push({ stream, partition, offset, time, row });
          return { partition, value: JSON.stringify(row) };
        });
      if (messages.length > 0) await this.project.log.append(stream, [messages]);
    }
  }

  #timeOf(tick: number): number {
    return this.#history.scale[0] + tick * this.#history.scale[1];
  }

  async #upset(upset: Upset | "rerun all"): Promise<{ added: number; changed: number; removed: number } | undefined> {
    const { project, job } = this;
    if (upset === "rerun all") return project.app.rerun(job);
    if (typeof upset !== "string") {
      return project.app.rerun(job, { from: this.#timeOf(upset[0]), to: this.#timeOf(upset[0] + upset[1]) });
    }
    if (upset === "wait") project.clock.skip(11 * 60_000);
    else if (upset === "archive" || upset === "trim") await project.app.archive({ trim: upset === "trim" });
    else await project.reopen({ loseCache: upset === "lose cache" });
  }

  async #changesNothing(upsets: readonly (Upset | "rerun all")[]): Promise<void> {
    const state = async () => ({
      rows: bag(await this.project.app.query(this.job)),
      rejects: bag((await this.project.app.rejects(this.job, { limit: all })).rejects),
    });
    const before = await state();
    for (const upset of upsets) {
      const report = await this.#upset(upset);
      if (report) expect(report, `re-run ${upset}`).toMatchObject({ added: 0, changed: 0, removed: 0 });
    }
    expect(await state(), `after ${upsets.join(", ")}`).toEqual(before);
  }

  async #check({ items, world }: { items: readonly Item[]; world: World }, when: string): Promise<void> {
    const { app } = this.project;
    const rows = await app.query(this.job);
    expect(bag(rows.map(columnsOnly)), `rows in ${when}`).toEqual(bag(items.map(({ row }) => row)));
    expect(new Set(rows.map((row) => row._id)).size, `ids in ${when}`).toBe(rows.length);
    expect(rows.filter((row) => row._status !== "complete" && row._status !== "provisional")).toEqual([]);

    const [from, to] = [this.#timeOf(10), this.#timeOf(20)];
    const within = items.filter(({ time }) => time === beginning || (from <= time && time < to)).map(({ row }) => row);
    expect(bag((await app.query(this.job, { from, to })).map(columnsOnly)), `a range in ${when}`).toEqual(bag(within));

    await expectRejects(app, this.job, world, when);
    if (world.joins.size > 0) await this.#checkJoins(world, when);
  }

  async #checkJoins(world: World, when: string): Promise<void> {
    const { app } = this.project;
    const listed = await expectJoinStates(app, this.job, world, when);
    const summaries = (await app.joins(this.job, { summary: true })).joins ?? [];
    expect(summaries.map(({ name }) => name).sort()).toEqual([...world.joins.keys()].sort());
    for (const name of world.joins.keys()) {
      const records = listed.filter((record) => record.join === name);
      for (const side of ["left", "right"] as const) {
        const count = (state: string): number =>
          records.filter((each) => each.side === side && each.state === state).length;
        const counts = { matched: count("matched"), pending: count("pending"), expired: count("expired") };
        expect(summaries.find((summary) => summary.name === name)?.[side]).toMatchObject(counts);
      }
    }
  }
}
