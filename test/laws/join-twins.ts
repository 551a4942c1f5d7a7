import { sql, t } from "continuum-pipeline";
import { Flow } from "../../core/builder/flow.ts";
import type { Row } from "../reference/items.ts";
import { type Join, join, joinStates } from "../reference/join.ts";
import type { Keys } from "./recipes.ts";
import { fieldOf, itemsOf, type Pair, refusal, TooLarge, type Twin } from "./twin.ts";

const pairsMax = 10_000;

/** A "template" has no live form, and "overflow" fails for a pair whose values add up to 6 or more. */
export const conditions = ["less", "right only", "template", "overflow"] as const;

export interface JoinRecipe {
  readonly keys: Keys;
  readonly before: number | "forever";
  readonly after: number | "forever";
  readonly type: Join["type"];
  readonly pick: Join["pick"];
  readonly where?: (typeof conditions)[number] | null;
}

/** A join's `where`, for the engine and for the reference. */
export function conditionTwin(kind: JoinRecipe["where"], left: Twin, right: Twin) {
  const [a, b] = [fieldOf(left), fieldOf(right)];
  const isLess = (l: Row, r: Row) => a.of(l) !== null && b.of(r) !== null && a.of(l) < b.of(r);
  switch (kind) {
    case "less":
      return { option: { where: (l, r) => a.ref(l).lt(b.ref(r)) }, test: isLess };
    case "template":
      return { option: { where: (l, r) => sql`${a.ref(l)} < ${b.ref(r)}`.as(t.boolean().nullable()) }, test: isLess };
    case "right only":
      return { option: { where: (_, r) => b.ref(r).orElse(0).ne(2) }, test: (_: Row, r: Row) => b.of(r) !== 2 };
    case "overflow":
      return {
        option: { where: (l, r) => a.ref(l).orElse(0).add(b.ref(r).orElse(0)).mul(1.6e15).mul(1000).mod(3).ne(1) },
        test(l: Row, r: Row) {
          const sum = (a.of(l) ?? 0) + (b.of(r) ?? 0);
          if (Math.abs(sum) >= 6) throw refusal("overflow");
          return sum % 3 !== 1;
        },
      };
    default:
      return { option: {}, test: undefined };
  }
}

/** What a join's twin says of its rows, whatever its right side is. */
export function joinedShape({ type, where }: Pick<JoinRecipe, "type" | "where">, name: string, twins: Twin[], flow) {
  const [left, right] = twins;
  const partnerFields = type === "semi" || type === "anti" ? [] : right.fields.map((path) => [name, ...path]);
  return {
    fields: [...left.fields, ...partnerFields],
    framed: left.framed,
    timeless: left.timeless || (type === "full" && right.timeless),
    // The function reads every column. Without it, two branches that read different ones would each have the reject.
    flow: (where === "overflow" ? flow.filter(() => true) : flow) as Flow<Pair>,
  };
}

export function joinTwin(step: JoinRecipe, name: string, left: Twin, right: Twin, tick: number): Twin {
  const { type, pick } = step;
  const [before, after] = [step.before, step.after].map((bound) => (bound === "forever" ? Infinity : bound * tick));
  const text = (ms: number) => (ms === Infinity ? "forever" : `${ms}ms`);
  const { option, test } = conditionTwin(step.where, left, right);
  const options: Join = { name, on: step.keys.map((key) => [key, key]), before, after, type, pick, where: test };
  const within = { before: text(before), after: text(after) };
  const flow = left.flow.join(name, right.flow, { on: Object.fromEntries(options.on), within, type, pick, ...option });
  return {
    ...left,
    ...joinedShape(step, name, [left, right], flow),
    frontier: (world) =>
      Math.min(
        left.frontier(world) - (type === "full" ? Math.max(before, 0) : 0),
        right.frontier(world) - Math.max(after, 0),
      ),
    evaluate(world) {
      const items = { left: itemsOf(left, world), right: itemsOf(right, world) };
      const frontiers = { left: left.frontier(world), right: right.frontier(world) };
      const exact = !Object.values(frontiers).some(Number.isNaN);
      if (items.left.length * items.right.length > pairsMax) throw new TooLarge();
      world.joins.set(name, { exact, states: joinStates(items, frontiers, options) });
      const leftColumns = Object.keys(Flow.planOf(left.flow).columns);
      return join(items.left, items.right, { ...options, leftColumns }, world.rejects);
    },
  };
}
