import fc from "fast-check";
import { tableNames } from "./histories.ts";

/** Durations and times are in ticks, whose length each history chooses. */
export type WindowRecipe =
  | { readonly kind: "none" }
  | { readonly kind: "tumbling"; readonly width: number }
  | { readonly kind: "hopping"; readonly width: number; readonly step: number }
  | { readonly kind: "calendar"; readonly unit: "hour" | "day" | "week"; readonly zone: string }
  | { readonly kind: "session"; readonly gap: number };

export const wholeAggregates = [
  "rows",
  "count",
  "sum",
  "min",
  "max",
  "first",
  "last",
  "nthLargest",
  "nthSmallest",
  "countDistinct",
  "custom",
] as const;
export type AggregateName = (typeof wholeAggregates)[number] | "avg" | "quantile" | "stddev";
type TableName = (typeof tableNames)[number];
export type Keys = readonly ("k" | "v")[];

/**
 * A step whose input is the flow before it, or the one `back` flows earlier. `other` counts back too, so flows
 * are shared and joined to themselves. `field` chooses among the input's whole numbers, partners' included.
 */
export type StepRecipe = { readonly back?: number; readonly field?: number } & (
  | { readonly op: "where" | "select" | "extend" | "template" | "overflow" }
  | { readonly op: "map" | "flatMap" | "filter" | "mapBatches"; readonly throws: boolean }
  | { readonly op: "union"; readonly other: number }
  /** A step that one of the files in `families/` generates. */
  | { readonly op: "family"; readonly family: string; readonly options: unknown; readonly other?: number }
  /** Makes its input a job, and gives that job's results. `extends` ends the job with one more step, as new code. */
  | { readonly op: "job"; readonly extends?: boolean }
  /** Has no input, and gives a table's current rows. */
  | { readonly op: "table"; readonly table: TableName }
  | { readonly op: "lookup"; readonly table: TableName; readonly type: "inner" | "left" }
  | { readonly op: "distinct"; readonly keys: Keys; readonly within: number }
  | { readonly op: "process"; readonly keys: Keys; readonly throws: boolean }
  | { readonly op: "top"; readonly keys: Keys; readonly window: WindowRecipe; readonly count: number }
  | {
      readonly op: "aggregate";
      readonly keys: Keys;
      readonly window: WindowRecipe;
      readonly v: AggregateName;
      /** "every" makes a column for each built-in function. */
      readonly w: AggregateName | "every";
    }
  | {
      readonly op: "join";
      readonly other: number;
      readonly keys: Keys;
      readonly before: number | "forever";
      readonly after: number;
      readonly type: "inner" | "left";
      readonly pick: "all" | "first" | "latest";
    }
);

export const ticks = (min: number, max: number) => fc.integer({ min, max });
export const someKeys = fc.constantFrom<Keys>(["k"], ["k"], ["k"], ["v"], ["k", "v"]);
export const anyKeys = fc.constantFrom<Keys>([], ["k"], ["k"], ["v"], ["k", "v"]);
export const plain = <T>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }) =>
  fc.record<T>(model, { noNullPrototype: true });
export const is = <const T>(...values: T[]) => fc.constantFrom(...values);

export const windows: fc.Arbitrary<WindowRecipe> = fc.oneof(
  plain({ kind: is("tumbling"), width: ticks(1, 12) }),
  plain({ kind: is("none") }),
  plain({ kind: is("hopping"), width: ticks(1, 12), step: ticks(2, 7) }),
  plain({ kind: is("session"), gap: ticks(1, 8) }),
  plain({
    kind: is("calendar"),
    unit: is("hour", "hour", "day", "week"),
    zone: is("UTC", "Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe"),
  }),
);

export const wiring = { back: is(0, 0, 0, 0, 0, 1), field: fc.nat(3) };
const other = fc.nat(4);
const throws = fc.boolean();

export const steps: fc.Arbitrary<StepRecipe> = fc.oneof(
  { weight: 2, arbitrary: plain({ op: is("where", "select", "extend"), ...wiring }) },
  { weight: 3, arbitrary: plain({ op: is("map", "flatMap", "filter", "mapBatches"), throws, ...wiring }) },
  { weight: 2, arbitrary: plain({ op: is("union"), other, ...wiring }) },
  { weight: 2, arbitrary: plain({ op: is("distinct"), keys: someKeys, within: ticks(0, 8), ...wiring }) },
  { weight: 2, arbitrary: plain({ op: is("process"), keys: anyKeys, throws, ...wiring }) },
  { weight: 2, arbitrary: plain({ op: is("top"), keys: anyKeys, window: windows, count: ticks(1, 3), ...wiring }) },
  {
    weight: 5,
    arbitrary: plain({
      op: is("aggregate"),
      keys: anyKeys,
      window: windows,
      v: is("sum", "sum", "rows", ...wholeAggregates),
      w: is("rows", "avg", "avg", "quantile", "stddev", ...wholeAggregates),
      ...wiring,
    }),
  },
  {
    weight: 5,
    arbitrary: plain({
      op: is("join"),
      other,
      keys: someKeys,
      before: is(0, 1, 2, 3, 6, 10, "forever"),
      after: is(0, 0, 1, 3, 6),
      type: is("inner", "left"),
      pick: is("all", "all", "first", "latest"),
      ...wiring,
    }),
  },
);

/** The first seeds of the simulator's planted bugs depend on every draw here. */
export const recipes: fc.Arbitrary<readonly StepRecipe[]> = fc.array(steps, { minLength: 1, maxLength: 5 });

const detours = plain({ op: is("template", "overflow"), ...wiring });
const everyFunction = plain({
  op: is("aggregate"),
  keys: anyKeys,
  window: windows,
  v: is("sum"),
  w: is("every"),
  ...wiring,
});

/** These also have steps that the live path hands to DuckDB, and aggregates with every function at once. */
export const widerRecipes: fc.Arbitrary<readonly StepRecipe[]> = fc.array(
  fc.oneof(
    { weight: 10, arbitrary: steps },
    { weight: 1, arbitrary: detours },
    { weight: 1, arbitrary: everyFunction },
  ),
  { minLength: 1, maxLength: 5 },
);

const table = is(...tableNames);
const cut = plain({ op: is("job"), back: wiring.back });
const lookup = plain({ op: is("lookup"), table, type: is("inner", "left"), ...wiring });
const currentRows = plain({ op: is("table"), table });

/** A step, and then perhaps the end of a job. */
const layer = fc.tuple(
  fc.oneof({ weight: 8, arbitrary: steps }, { weight: 3, arbitrary: lookup }, { weight: 1, arbitrary: detours }),
  fc.option(cut, { freq: 2 }),
);

/** These also read tables, and are cut into as many as three levels of jobs. */
export const layeredRecipes: fc.Arbitrary<readonly StepRecipe[]> = fc
  .tuple(fc.array(currentRows, { maxLength: 1 }), fc.array(layer, { minLength: 1, maxLength: 4 }))
  .map(([first, layers]) => {
    const all = [...first, ...layers.flat().filter((step) => step !== null)];
    const cutsMax = 2;
    let cuts = 0;
    return all.filter(({ op }) => op !== "job" || ++cuts <= cutsMax);
  });
