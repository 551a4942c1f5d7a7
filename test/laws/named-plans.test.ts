import fc from "fast-check";
import { test } from "vitest";
import { denseHistories, type History } from "./histories.ts";
import { Play } from "./play.ts";
import type { StepRecipe, WindowRecipe } from "./recipes.ts";
import { searchTimeoutMs, seeded } from "./seeds.ts";

type Step<Op> = Extract<StepRecipe, { op: Op }>;

function join(other: number, changes: Partial<Step<"join">> = {}): StepRecipe {
  return { op: "join", other, keys: ["k"], before: 2, after: 3, type: "left", pick: "all", ...changes };
}

function aggregate(window: WindowRecipe, changes: Partial<Step<"aggregate">> = {}): StepRecipe {
  return { op: "aggregate", keys: ["k"], window, v: "sum", w: "avg", ...changes };
}

const tumbling = { kind: "tumbling", width: 4 } as const;
const hopping = { kind: "hopping", width: 10, step: 4 } as const;
const sessions = { kind: "session", gap: 3 } as const;
const none = { kind: "none" } as const;
const hours = { kind: "calendar", unit: "hour", zone: "Asia/Kathmandu" } as const;
const top = (window: WindowRecipe): StepRecipe => ({ op: "top", keys: ["k"], window, count: 2 });
/** Each new partner replaces the value that the next step reads. */
const latest = join(1, { pick: "latest", before: 6 });
const distinct: StepRecipe = { op: "distinct", keys: ["k"], within: 1 };
const flatMap: StepRecipe = { op: "flatMap", throws: true };
const tally: StepRecipe = { op: "process", keys: ["k"], throws: true };
const map: StepRecipe = { op: "map", throws: true };

/** Shapes in which withdrawn rows pass through several steps, which chance alone would seldom make. */
const plans: [string, StepRecipe[]][] = [
  ["a self-join of a step that throws", [map, join(0)]],
  ["a chain of joins", [join(1, { pick: "latest", before: "forever" }), join(1, { keys: ["v"], pick: "first" })]],
  ["a join on each side of an aggregate", [join(1), aggregate(tumbling, { w: "nthLargest" }), join(3)]],
  ["windows that feed windows", [aggregate(sessions), aggregate(hopping, { v: "last" }), aggregate(sessions)]],
  ["a process between a join and an aggregate", [join(1, { pick: "latest" }), tally, aggregate(hopping)]],
  ["a join that two branches share", [join(1), map, { op: "union", other: 1 }, aggregate(none, { v: "custom" })]],
  [
    "sessions as the partners of a join",
    [aggregate(sessions), join(0, { back: 1 }), { op: "distinct", keys: ["v"], within: 2 }],
  ],
  ["a process that feeds another through sessions", [tally, aggregate(sessions), map, tally]],
  ["every function, of records", [aggregate(hopping, { w: "every" })]],
  ["every function, of rows that are retracted", [latest, aggregate(hours, { w: "every" })]],
  ["every function, of sessions whose rows are retracted", [latest, aggregate(sessions, { w: "every" })]],
  ["tops of records, and tops of those", [top(hopping), top(sessions), top(hours), top(none)]],
  ["a top of sessions, and steps that go through SQL", [top(sessions), { op: "overflow" }, { op: "template" }]],
  ["a distinct of records, and steps for each row", [distinct, { op: "extend" }, { op: "where" }, flatMap]],
];

test.each(plans)("%s gives the reference's results", { timeout: searchTimeoutMs }, (name, recipe) =>
  fc.assert(
    fc.asyncProperty(denseHistories, (history) => Play.through(recipe, history)),
    seeded(3 + plans.findIndex(([each]) => each === name), 1),
  ),
);

const history = (...arrivals: History["rounds"][number]["arrivals"]): History => ({
  scale: [0, 1000],
  lateness: 0,
  rounds: [{ arrivals }],
});

test.each([0, 1])("a range of a union has the rows that cover all time, and no earlier record (branch %i)", (back) =>
  Play.through(
    [aggregate(none), { op: "union", back, other: 1 - back }],
    history(["a", 0, 1, "x", 1], ["a", 0, 15, "x", 2]),
  ),
);

test("a tie between a top's row and a record breaks by stream name", () =>
  Play.through(
    [
      { op: "top", back: 1, keys: [], window: tumbling, count: 1 },
      { op: "union", other: 1 },
      aggregate(none, { v: "first" }),
    ],
    history(["a", 0, 0, "x", 1], ["b", 0, 0, "x", 2]),
  ));
