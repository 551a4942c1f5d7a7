import type { Flow } from "continuum-pipeline";
import { type Join, join, joinStates } from "../reference/join.ts";
import type { StepRecipe } from "./recipes.ts";
import { itemsOf, type Pair, TooLarge, type Twin } from "./twin.ts";

const pairsMax = 10_000;

export function joinTwin(
  step: Extract<StepRecipe, { op: "join" }>,
  name: string,
  left: Twin,
  right: Twin,
  tick: number,
): Twin {
  const { type, pick } = step;
  const [before, after] = [step.before === "forever" ? Infinity : step.before * tick, step.after * tick];
  const options: Join = { name, on: step.keys.map((key) => [key, key]), before, after, type, pick };
  const within = { before: before === Infinity ? "forever" : `${before}ms`, after: `${after}ms` };
  return {
    ...left,
    fields: [...left.fields, ...right.fields.map((path) => [name, ...path])],
    flow: left.flow.join(name, right.flow, { on: Object.fromEntries(options.on), within, type, pick }) as Flow<Pair>,
    frontier: (world) => Math.min(left.frontier(world), right.frontier(world) - after),
    evaluate(world) {
      const items = { left: itemsOf(left, world), right: itemsOf(right, world) };
      const frontiers = { left: left.frontier(world), right: right.frontier(world) };
      const exact = !Object.values(frontiers).some(Number.isNaN);
      if (items.left.length * items.right.length > pairsMax) throw new TooLarge();
      world.joins.set(name, { exact, states: joinStates(items, frontiers, options) });
      return join(items.left, items.right, options);
    },
  };
}
