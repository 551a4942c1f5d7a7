import fc from "fast-check";
import { Table } from "../../../core/builder/stream.ts";
import { type JoinState, passes } from "../../reference/join.ts";
import { distinct } from "../../reference/row-steps.ts";
import { rowsAsOf } from "../../reference/tables.ts";
import { conditions, conditionTwin, type JoinRecipe, joinedShape, joinTwin } from "../join-twins.ts";
import { is, type Keys, plain, someKeys } from "../recipes.ts";
import { pairsOf } from "../row-twins.ts";
import { referenceTable } from "../tables.ts";
import { itemsOf, type Twin } from "../twin.ts";
import type { Family, FamilyWiring } from "./family.ts";

/** Over a table, a join is a lookup as of `after`, if that is negative. */
type Options = JoinRecipe | { readonly distinct: Keys; readonly within: number | "forever" };

const bounds = is<Pick<JoinRecipe, "before" | "after">>(
  { before: 0, after: 0 },
  { before: 2, after: 3 },
  { before: 6, after: 1 },
  { before: 0, after: 6 },
  { before: 5, after: -1 },
  { before: 3, after: -3 },
  { before: -2, after: 6 },
  { before: "forever", after: 0 },
  { before: "forever", after: -1 },
  { before: 1, after: "forever" },
  { before: -1, after: "forever" },
  { before: "forever", after: "forever" },
);

export const joinOptions: fc.Arbitrary<JoinRecipe> = fc
  .tuple(
    bounds,
    plain({
      keys: someKeys,
      type: is("inner", "left", "full", "full", "semi", "anti"),
      pick: is("all", "all", "first", "latest"),
      where: is(null, null, null, ...conditions),
    }),
  )
  .map(([within, rest]) => ({ ...within, ...rest }));

const bounded = (bound: number | "forever") => (bound === "forever" ? 6 : bound);

export const joins: Family<Options> = {
  options: fc.oneof(
    { weight: 8, arbitrary: joinOptions },
    { weight: 1, arbitrary: plain({ distinct: someKeys, within: is("forever") }) },
  ),

  twin(options, wiring) {
    const { name, input, other, tick } = wiring;
    if ("distinct" in options) {
      const within = options.within === "forever" ? Infinity : options.within * tick;
      return {
        ...input,
        flow: input.flow.distinct({ by: options.distinct, within: within === Infinity ? "forever" : `${within}ms` }),
        evaluate: (world) => distinct(itemsOf(input, world), options.distinct, within),
      };
    }
    if (!(other.flow instanceof Table)) return joinTwin(options, name, input, other, tick);
    return options.type === "full" ? joinTwin(options, name, input, pairsOf(other), tick) : lookupTwin(options, wiring);
  },

  plans: (step) => [
    [
      "a full join with a condition that can fail",
      [step({ keys: ["k"], before: 2, after: 3, type: "full", pick: "all", where: "overflow" }, { other: 1 })],
    ],
  ],

  withExpiry(options) {
    if ("distinct" in options) return { ...options, within: bounded(options.within) };
    return { ...options, before: bounded(options.before), after: bounded(options.after) };
  },

  withDeadline(options) {
    if ("distinct" in options) return options;
    const before = options.type === "full" ? bounded(options.before) : options.before;
    return { ...options, before, after: bounded(options.after) };
  },
};

function lookupTwin(step: JoinRecipe, { name, input: left, other, tick }: FamilyWiring): Twin {
  const { type } = step;
  const table = referenceTable(other.flow.name);
  const lag = step.after === "forever" ? 0 : Math.max(-step.after, 0) * tick;
  const { option, test } = conditionTwin(step.where, left, other);
  const within = { before: "forever", after: `-${lag}ms` };
  const flow = left.flow.join(name, other.flow, { on: { k: "k" }, within, type, ...option });
  const tableFrontier: Twin["frontier"] = (world) => world.frontiers[table.name] ?? -Infinity;
  return {
    ...left,
    ...joinedShape(step, name, [left, other], flow),
    frontier: (world) => Math.min(left.frontier(world), tableFrontier(world)),
    evaluate(world) {
      const states: JoinState[] = [];
      const items = itemsOf(left, world).flatMap((item) => {
        const asOf = item.time - lag;
        const inForce = rowsAsOf(world.records, table, asOf).find(({ row }) => row.k === item.row.k);
        const partner = inForce && passes({ where: test }, item, inForce.row, world.rejects) ? inForce.row : null;
        const final = inForce ? "condition" : "expired";
        const pending = left.frontier(world) > asOf ? "stalled" : "waiting";
        const state = partner ? "matched" : tableFrontier(world) > asOf ? final : pending;
        states.push({ side: "left", time: item.time, key: item.row.k, state });
        if (type === "semi") return partner ? [item] : [];
        if (type === "anti") return partner ? [] : [item];
        return partner || type === "left" ? [{ ...item, row: { ...item.row, [name]: partner } }] : [];
      });
      world.joins.set(name, { exact: !Number.isNaN(left.frontier(world)), states });
      return items;
    },
  };
}
