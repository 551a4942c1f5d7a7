import { type Job, job } from "continuum-pipeline";
import { expect } from "vitest";
import { columnsOnly, Project } from "../core/project.ts";
import { beginning, type Item, type LoggedRecord, UnspecifiedTie } from "../reference/items.ts";
import { type Arrival, type History, partitions, streamNames, type Upset } from "./histories.ts";
import { planOf, streamsOf, TooLarge } from "./plan-twins.ts";
import type { StepRecipe } from "./recipes.ts";
import { itemsOf, type Pair, type Twin, type World } from "./twin.ts";

const all = 1_000_000;

/** Sorted text, with floats rounded, so that two bags of rows compare. */
function bag(values: readonly unknown[]): string[] {
  const tidy = (_: string, value: unknown): unknown => {
    if (typeof value === "number") return Number.isInteger(value) ? value : Number(value.toFixed(7));
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  };
  return values.map((value) => JSON.stringify(value, tidy)).sort();
}

/** Reports print the beginning of time as the year 1. */
const printed = (time: number): string => new Date(Math.max(time, Date.parse("0001-01-01T00:00:00Z"))).toISOString();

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
      const expected = this.#evaluate();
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

  /** Undefined if the answer hangs on an unspecified tie. The engine must then still agree with itself. */
  #evaluate(): { items: readonly Item[]; world: World } | undefined {
    const lateness = this.#history.lateness * this.#history.scale[1];
    const newest = (name: string): number =>
      Math.max(...this.#records.filter(({ stream }) => stream === name).map(({ time }) => time));
    const frontiers = Object.fromEntries(streamNames.map((name) => [name, newest(name) - lateness]));
    const world: World = { records: this.#records, frontiers, rejects: [], joins: new Map(), known: new Map() };
    try {
      return { items: itemsOf(this.#twin, world), world };
    } catch (error) {
      if (!(error instanceof UnspecifiedTie)) throw error;
    }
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

    const { total, rejects } = await app.rejects(this.job, { limit: all });
    const found = rejects.map((each) => ["time" in each && each.time, /<.*>/.exec(each.reason)?.[0] ?? each.reason]);
    expect(bag(found), `rejects in ${when}`).toEqual(
      bag(world.rejects.map((each) => [printed(each.time), each.reason])),
    );
    expect(total).toBe(rejects.length);
    if (world.joins.size > 0) await this.#checkJoins(world, when);
  }

  async #checkJoins({ joins }: World, when: string): Promise<void> {
    const { app } = this.project;
    const listed = [
      ...((await app.joins(this.job, { limit: all })).records ?? []),
      ...((await app.joins(this.job, { limit: all, state: "matched" })).records ?? []),
    ];
    const summaries = (await app.joins(this.job, { summary: true })).joins ?? [];
    expect(summaries.map(({ name }) => name).sort()).toEqual([...joins.keys()].sort());
    for (const [name, { exact, states }] of joins) {
      const blur = (state: string): string => (exact || state === "matched" ? state : "unmatched");
      const records = listed.filter((record) => record.join === name);
      expect(
        bag(records.map(({ side, time, key, state, reason }) => [side, time, key, blur(reason ?? state)])),
        `join ${name} in ${when}`,
      ).toEqual(bag(states.map(({ side, time, key, state }) => [side, printed(time), key, blur(state)])));
      for (const side of ["left", "right"] as const) {
        const count = (state: string): number =>
          records.filter((each) => each.side === side && each.state === state).length;
        const counts = { matched: count("matched"), pending: count("pending"), expired: count("expired") };
        expect(summaries.find((summary) => summary.name === name)?.[side]).toMatchObject(counts);
      }
    }
  }
}
