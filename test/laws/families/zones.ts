import { calendar, type Expr, literal, when } from "continuum-pipeline";
import fc from "fast-check";
import type { Unit } from "../../reference/calendar.ts";
import type { Row } from "../../reference/items.ts";
import { filter } from "../../reference/row-steps.ts";
import { isKnownZone } from "../../reference/zones.ts";
import { type Grouping, groupTwin } from "../group-twins.ts";
import { anyKeys, is, plain, ticks } from "../recipes.ts";
import { fieldOf, itemsOf, refusal } from "../twin.ts";
import type { Family } from "./family.ts";

interface Options {
  readonly unit: Unit;
  /** A row's value chooses among these. One with no value has the first. */
  readonly zones: readonly string[];
  readonly grouping: Grouping;
}

const unknown = refusal("zone").message;

/**
 * The histories cross the start of 1970, and the days on which Berlin and Lord Howe put their clocks back. On those days
 * Johannesburg and +11 share their midnight with them, and not the next one.
 */
const berlinsDay = ["Europe/Berlin", "Africa/Johannesburg", "europe/PARIS", "UTC"];
const lordHowesDay = ["Australia/Lord_Howe", "+11", "Australia/NSW", "Asia/Kathmandu"];
/** The last quarter of 1969, and of 2025, began at one instant in these, and ended an hour later in the cities. */
const newYorksQuarter = ["America/New_York", "-04", "america/toronto"];
const others = ["Pacific/Kiritimati", "Etc/GMT+12", "US/Eastern", "-03:30", "Europe/London", unknown];

const grouping: fc.Arbitrary<Grouping> = fc.oneof(
  plain({ op: is("top"), keys: anyKeys, count: ticks(1, 3) }),
  plain({ op: is("aggregate"), keys: anyKeys, v: is("sum", "rows", "max", "last"), w: is("countDistinct", "custom") }),
);

export const zones: Family<Options> = {
  options: plain<Options>({
    unit: is("hour", "hour", "day", "day", "day", "week", "month", "quarter", "year"),
    zones: fc
      .tuple(is(berlinsDay, lordHowesDay, newYorksQuarter, []), fc.array(is(...others), { minLength: 1, maxLength: 2 }))
      .map((lists) => lists.flat()),
    grouping,
  }),

  twin({ unit, zones, grouping }, { input, field, tick }) {
    const step = { ...grouping, field, window: { kind: "none" } } as const;
    if (input.timeless) return groupTwin(input, step, tick);

    const { of, ref } = fieldOf(input, field);
    const zoneOf = (row: Row): string => zones[Math.abs(of(row) ?? 0) % zones.length];
    const zone = (row: object): Expr<string> => {
      const choice = ref(row).orElse(0).abs().mod(zones.length);
      return zones.reduce((rest, name, at) => when(choice.eq(at), name, rest), literal("UTC"));
    };
    const hasZone = (row: Row): boolean => {
      if (!isKnownZone(zoneOf(row))) throw refusal("zone");
      return true;
    };
    const known = { ...input, evaluate: (world) => filter(itemsOf(input, world), hasZone, world.rejects) };
    const twin = groupTwin(known, step, tick, [calendar(unit, { zone }), { kind: "zoned", unit, zoneOf }]);
    // A function keeps the step shared. Otherwise two branches that read it would each push its rejects.
    return zones.includes(unknown) ? { ...twin, flow: twin.flow.filter(() => true) } : twin;
  },

  plans: (step) => [
    [
      "the best of each zone's quarter",
      [
        step({
          unit: "quarter",
          zones: [...newYorksQuarter, unknown],
          grouping: { op: "aggregate", keys: ["k"], v: "sum", w: "every" },
        }),
        { op: "top", keys: [], window: { kind: "none" }, count: 1 },
      ],
    ],
  ],
};
