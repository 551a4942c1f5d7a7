import { approxDistinct, approxQuantile, collect, type Flow } from "continuum-pipeline";
import fc from "fast-check";
import { type Item, inOrder } from "../../reference/items.ts";
import * as reference from "../../reference/sketches.ts";
import { aggregate } from "../../reference/windows.ts";
import { windowsOf } from "../group-twins.ts";
import { type WindowRecipe, windows } from "../recipes.ts";
import { fieldOf, itemsOf, type Pair } from "../twin.ts";
import type { Family } from "./family.ts";

interface Options {
  readonly window: WindowRecipe;
  readonly isKeyed: boolean;
  /** Each is a sum of few powers of two, so that any way to interpolate gives the same float. */
  readonly share: number;
  /** A list has no defined order where records tie, so plans without one are checked more often. */
  readonly collects: boolean;
}

/** The generated values are so small that each would have a bucket of its own, unless they were stretched. */
const [modulus, stretch] = [1000, 1237];

export const sketches: Family<Options> = {
  options: fc.record(
    { window: windows, isKeyed: fc.boolean(), share: fc.constantFrom(0, 0.25, 0.5, 0.875, 1), collects: fc.boolean() },
    { noNullPrototype: true },
  ),

  twin({ window: recipe, isKeyed, share, collects }, { input, field, tick }) {
    const [window, plain] = windowsOf(input.timeless ? { kind: "none" } : recipe, tick);
    const keys: "k"[] = isKeyed ? ["k"] : [];
    const { of, ref } = fieldOf(input, field);
    const flow = (window ? input.flow.window(window) : input.flow).groupBy(...keys).aggregate((row) => ({
      v: approxDistinct(ref(row)),
      near: approxQuantile(ref(row), share),
      far: approxQuantile(ref(row).mod(modulus).mul(stretch), share),
      ...(collects && { all: collect(ref(row)) }),
    }));
    const results = (group: readonly Item[]) => {
      const present = group.filter(({ row }) => of(row) !== null);
      const values = (collects ? inOrder(present) : present).map(({ row }) => of(row) as number);
      const stretched = values.map((value) => (value % modulus) * stretch);
      return {
        ...(!isKeyed && { k: "x" }),
        v: reference.approxDistinct(values),
        near: reference.approxQuantile(values, share),
        far: reference.approxQuantile(stretched, share),
        ...(collects && { all: values }),
      };
    };
    return {
      flow: (isKeyed ? flow : flow.extend(() => ({ k: "x" }))) as unknown as Flow<Pair>,
      evaluate: (world) => aggregate(itemsOf(input, world), plain, keys, results, world.rejects),
      frontier: () => Number.NaN,
      fields: [["v"]],
      framed: window !== undefined,
      timeless: window === undefined,
    };
  },

  plans(step) {
    const of = (window: WindowRecipe) => step({ window, isKeyed: true, share: 0.25, collects: true });
    // Each new partner replaces the value that the next step reads.
    const latest = { op: "join", other: 1, keys: ["k"], before: 6, after: 3, type: "left", pick: "latest" } as const;
    return [["sketches and lists of rows that are retracted", [latest, of({ kind: "hopping", width: 10, step: 4 })]]];
  },

  hasLooseReach: ({ window }) => window.kind === "session",
};
