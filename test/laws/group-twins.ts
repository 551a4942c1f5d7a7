import * as api from "continuum-pipeline";
import { aggregates } from "../reference/aggregates.ts";
import { type Item, inOrder } from "../reference/items.ts";
import * as reference from "../reference/windows.ts";
import type { AggregateName, StepRecipe, WindowRecipe } from "./recipes.ts";
import { type Field, fieldOf, itemsOf, type Pair, refusal, type Twin } from "./twin.ts";

type GroupStep = Extract<StepRecipe, { window: unknown }>;
type WithoutWindow<Step> = Step extends unknown ? Omit<Step, "window"> : never;
export type Grouping = WithoutWindow<GroupStep>;

/** A window for the engine, and the same for the reference. */
type Windows = [api.Window | api.RowCalendar<Pair> | undefined, reference.Window];

export function windowsOf(recipe: WindowRecipe, tick: number): Windows {
  const text = (ticks: number): string => `${ticks * tick}ms`;
  switch (recipe.kind) {
    case "none":
      return [undefined, recipe];
    case "tumbling":
      return [
        api.tumbling(text(recipe.width)),
        { kind: "hopping", width: recipe.width * tick, step: recipe.width * tick },
      ];
    case "hopping":
      return [
        api.hopping(text(recipe.width), text(recipe.step)),
        { kind: "hopping", width: recipe.width * tick, step: recipe.step * tick },
      ];
    case "calendar":
      return [api.calendar(recipe.unit, { zone: recipe.zone }), recipe];
    case "session":
      return [api.session(text(recipe.gap)), { kind: "session", gap: recipe.gap * tick }];
  }
}

/** Its result depends on the order of the values, and it refuses some groups. */
const digest = {
  returns: api.t.int(),
  start: (): number => 1,
  add: (state: number, value: number): number => (state * 3 + value + 1100) % 11,
  finish(state: number): number {
    if (state === 10) throw refusal("digest");
    return state;
  },
};

export const everyFunction = Object.fromEntries(Object.keys(aggregates).map((name) => [name, name as AggregateName]));

export function aggregateOf(name: AggregateName, value: api.Expr<number | null>) {
  if (name === "rows") return api.count();
  if (name === "custom") return api.defineAggregate(digest)(value);
  if (name === "quantile") return api.quantile(value, 0.3);
  if (name === "nthLargest") return api.nthLargest(value, 2);
  if (name === "nthSmallest") return api.nthSmallest(value, 2);
  const { count, sum, avg, min, max, first, last, countDistinct, stddev } = api;
  return { count, sum, avg, min, max, first, last, countDistinct, stddev }[name](value);
}

export function expected(name: AggregateName, group: readonly Item[], { of }: Field): number | null {
  if (name === "rows") return group.length;
  const present = group.filter(({ row }) => of(row) !== null);
  const ordered = name === "first" || name === "last" || name === "custom" ? inOrder(present) : present;
  const values = ordered.map(({ row }) => of(row) as number);
  if (name === "custom") return digest.finish(values.reduce(digest.add, digest.start()));
  return aggregates[name](values, name === "quantile" ? 0.3 : 2);
}

export function groupTwin(input: Twin, step: GroupStep, tick: number, given?: Windows): Twin {
  const [window, plain] = given ?? windowsOf(input.timeless ? { kind: "none" } : step.window, tick);
  const { keys } = step;
  const grouped = (window ? input.flow.window(window) : input.flow).groupBy(...keys);
  const field = fieldOf(input, step.field);
  const frontier = (): number => Number.NaN;
  if (step.op === "top") {
    const panes: reference.Window = !window && input.framed ? { kind: "own" } : plain;
    return {
      ...input,
      frontier,
      framed: panes.kind !== "none",
      timeless: panes.kind === "none",
      flow: grouped.top(step.count, { by: field.ref }) as api.Flow<Pair>,
      evaluate: (world) => reference.top(itemsOf(input, world), panes, keys, step.count, field.of),
    };
  }
  const ungrouped = !keys.includes("k");
  const columns = Object.entries<AggregateName>({
    ...(!keys.includes("v") && { v: step.v }),
    ...(step.w === "every" ? everyFunction : { w: step.w }),
  });
  const flow = grouped.aggregate((row) =>
    Object.fromEntries(columns.map(([column, name]) => [column, aggregateOf(name, field.ref(row))])),
  );
  const values = (group: readonly Item[]) => ({
    ...(ungrouped && { k: "x" }),
    ...Object.fromEntries(columns.map(([column, name]) => [column, expected(name, group, field)])),
  });
  return {
    frontier,
    fields: [["v"]],
    framed: window !== undefined,
    timeless: window === undefined,
    flow: (ungrouped ? flow.extend(() => ({ k: "x" })) : flow) as unknown as api.Flow<Pair>,
    evaluate: (world) => reference.aggregate(itemsOf(input, world), plain, keys, values, world.rejects),
  };
}
