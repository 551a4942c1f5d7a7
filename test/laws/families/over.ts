import { previous } from "continuum-pipeline";
import { limits } from "../../../core/base/limits.ts";
import { groupsOf } from "../../reference/items.ts";
import * as reference from "../../reference/over.ts";
import { aggregateOf, everyFunction, expected } from "../group-twins.ts";
import { type AggregateName, anyKeys, is, type Keys, plain, wholeAggregates } from "../recipes.ts";
import { fieldOf, itemsOf, TooLarge } from "../twin.ts";
import type { Family } from "./family.ts";

interface Options {
  readonly keys: Keys;
  readonly within: number | "forever";
  /** The aggregate that replaces `v`, if any does. */
  readonly v: AggregateName | null;
  /** Whether there is a column for each built-in function too. */
  readonly hasEvery: boolean;
}

export const over: Family<Options> = {
  options: plain({
    keys: anyKeys,
    within: is(1, 2, 3, 5, 9, "forever", "forever", "forever"),
    v: is(null, null, null, ...wholeAggregates),
    hasEvery: is(false, false, true),
  }),

  twin({ keys, within, v, hasEvery }, { input, field: choice, tick }) {
    if (input.timeless) return input;
    const field = fieldOf(input, choice);
    const columns = Object.entries<AggregateName>({ ...(v && { v }), ...(hasEvery && everyFunction) });
    const flow = input.flow.over({ by: keys, within: within === "forever" ? within : `${within * tick}ms` }, (row) => ({
      ...Object.fromEntries(columns.map(([column, name]) => [column, aggregateOf(name, field.ref(row))])),
      before: previous(field.ref(row)),
    }));
    const values = (frame) => ({
      ...Object.fromEntries(columns.map(([column, name]) => [column, expected(name, frame, field)])),
      before: frame.length > 1 ? field.of(frame.at(-2).row) : null,
    });
    return {
      ...input,
      flow,
      fields: [...input.fields, ["before"], ["v"]],
      evaluate(world) {
        const items = itemsOf(input, world);
        // A key with this many rows may drop some and need a fill, which the law of the live operators alone can't give it.
        const isTrimmed = (group) => within === "forever" && group.length >= 2 * limits.runningRowsMin;
        if ([...groupsOf(items, keys).values()].some(isTrimmed)) throw new TooLarge();
        return reference.over(items, keys, within === "forever" ? Infinity : within * tick, values, world.rejects);
      },
    };
  },

  withExpiry: (options) => (options.within === "forever" ? { ...options, within: 9 } : options),

  plans: (step) => [
    [
      "running values of moving ones",
      [
        step({ keys: ["k"], within: 5, v: "sum", hasEvery: false }),
        step({ keys: ["k"], within: "forever", v: null, hasEvery: true }),
      ],
    ],
  ],
};
