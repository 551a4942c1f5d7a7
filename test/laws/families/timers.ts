import { sql, t } from "continuum-pipeline";
import fc from "fast-check";
import { since } from "../../../core/base/time/ranges.ts";
import { Flow } from "../../../core/builder/flow.ts";
import { affectedBy } from "../../../core/operators/common/analysis/reach.ts";
import { allUpstreamJobsOf, stepsOf } from "../../../core/operators/common/analysis/tree.ts";
import { beginning, UnspecifiedTie } from "../../reference/items.ts";
import { select } from "../../reference/row-steps.ts";
import { type Handlers, processWithTimers } from "../../reference/timers.ts";
import { pairColumns, pairShape } from "../row-twins.ts";
import { fieldOf, itemsOf, refusal, type Twin, type World } from "../twin.ts";
import type { Family } from "./family.ts";

interface Options {
  readonly keys: readonly "k"[];
  /** How long after a record its key counts as quiet. */
  readonly quiet: number;
  readonly throws: boolean;
}

/** The horizon of each step, as the reference had it. A test that pushes records with no catalog takes them from here. */
export const horizonsIn = new WeakMap<World, Record<string, number>>();

/** Timers that are replaced, cleared, set in the past, set for the same instant, and set by other timers. */
function handlersOf(name: string, { quiet, throws }: Options, tick: number): Handlers {
  const advance = (state, by: number): number => {
    const total = (3 * (state.get("$total") ?? 1) + by) % 11;
    state.set("$total", total);
    return total;
  };
  return {
    name,
    onEvent({ k, v }, state, emit, time) {
      const total = advance(state, Math.abs(Number(v)));
      if (total % 5 === 0) state.clearTimer("quiet");
      else state.setTimer("quiet", time + quiet * tick);
      if (total % 3 === 0) state.setTimer(`own${total % 2}`, time + ((total % 4) - 1) * tick);
      if (total % 2 === 0) emit({ k, v: total });
      if (throws && total === 6) throw refusal(name, k, total);
    },
    onTimer({ name: timer, at, key }, state, emit) {
      const total = advance(state, timer.length + Math.abs(Math.floor(at.getTime() / tick) % 3));
      const repeats = (state.get<number>("repeats") ?? 0) + 1;
      state.set("repeats", repeats % 3);
      if (repeats < 3) state.setTimer("again", at.getTime() + (total % 3) * tick);
      if (total !== 5) emit({ k: key.k ?? null, v: total });
      if (total % 4 === 1) emit({ k: "y", v: repeats });
      if (throws && total % 4 === 2) throw refusal(name, timer, total);
    },
  };
}

/** Timers are refused after an input that never settles. After a session, how far they fire depends on the engine's caution. */
function takesTimers({ flow }: Twin): boolean {
  const plan = Flow.planOf(flow);
  const plans = [plan, ...allUpstreamJobsOf(plan).map((job) => job.plan)];
  return plans.every(
    (each) =>
      affectedBy(each, () => since(0), { extents: [] })[0]?.from !== beginning &&
      !stepsOf(each).some((step) => "window" in step && step.window.kind === "session"),
  );
}

export const timers: Family<Options> = {
  options: fc.record(
    { keys: fc.constantFrom(["k"], ["k"], []), quiet: fc.nat(6), throws: fc.boolean() },
    { noNullPrototype: true },
  ),

  twin(options, { name, input, field, tick }) {
    if (!takesTimers(input)) return input;
    const { of, ref } = fieldOf(input, field);
    const handlers = handlersOf(name, options, tick);
    const flow = input.flow
      .select((row) => ({ k: row.k, v: ref(row), time: sql`_time // 1000`.as(t.int()) }))
      .process(name, {
        ...(options.keys.length > 0 && { key: options.keys }),
        columns: pairColumns,
        onEvent: (row, state, emit) => handlers.onEvent(row, state, emit, row.time),
        onTimer: handlers.onTimer,
      });
    const evaluate: Twin["evaluate"] = (world) => {
      const items = select(itemsOf(input, world), (row) => ({ k: row.k, v: of(row) }));
      const horizon = input.frontier(world);
      if (Number.isNaN(horizon)) throw new UnspecifiedTie();
      horizonsIn.set(world, { ...horizonsIn.get(world), [name]: Math.max(horizon, beginning) });
      return processWithTimers(items, options.keys, handlers, horizon, world.rejects);
    };
    return { ...input, ...pairShape, flow, evaluate };
  },

  plans: (step) => [
    ["timers by key", [step({ keys: ["k"], quiet: 3, throws: true })]],
    [
      "timers on the rows of another job's timers",
      [
        step({ keys: ["k"], quiet: 2, throws: false }),
        { op: "job" },
        step({ keys: ["k"], quiet: 4, throws: false }),
        { op: "distinct", keys: ["k"], within: 1 },
      ],
    ],
  ],
};
