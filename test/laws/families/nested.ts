import { t } from "continuum-pipeline";
import fc from "fast-check";
import { map, select } from "../../reference/row-steps.ts";
import { unnest } from "../../reference/unnest.ts";
import { is, plain } from "../recipes.ts";
import { pairColumns } from "../row-twins.ts";
import { fieldOf, itemsOf } from "../twin.ts";
import type { Family } from "./family.ts";

/** Each way to hold a list of numbers: the column's type, the column's value, and the steps that take it apart again. */
const shapes = {
  numbers: { type: t.list(t.int().nullable()), wrap: (list) => list, unnests: 1 },
  structs: {
    type: t.list(t.struct({ n: t.int() }).nullable()),
    wrap: (list) => list.map((n) => (n === null ? null : { n })),
    unnests: 1,
  },
  lists: {
    type: t.list(t.list(t.int().nullable())),
    wrap: (list) => [list.slice(0, 2), [], list.slice(2)],
    unnests: 2,
  },
  json: { type: t.json(), wrap: (list) => (list.length === 1 ? { not: list } : list), unnests: 1 },
};

interface Options {
  readonly shape: keyof typeof shapes;
  readonly keepEmpty: boolean;
}

/** The longest has over ten items, whose positions would be out of order as plain text. */
function listFor(value: number | null): (number | null)[] | null {
  if (value === null) return null;
  const length = [0, 1, 2, 3, 2, 11][Math.abs(value) % 6];
  return Array.from({ length }, (_, index) => (index === 2 ? null : (value + 3 * index) % 7));
}

export const nested: Family<Options> = {
  options: plain({ shape: is("numbers", "structs", "lists", "json"), keepEmpty: fc.boolean() }),

  twin({ shape, keepEmpty }, { input, field }) {
    const { type, wrap, unnests } = shapes[shape];
    const { of } = fieldOf(input, field);
    const withList = (row) => {
      const list = listFor(of(row));
      return { k: row.k, v: of(row), item: list && wrap(list) };
    };
    const levels = ["outer", "place"].slice(-unnests).map((position) => ({ as: "item", position, keepEmpty }));
    const flow = levels.reduce(
      (rows, options) => rows.unnest("item", options),
      input.flow.map({ ...pairColumns, item: type.nullable() }, withList),
    );
    const numberOf = (item) => (shape === "structs" ? (item?.n ?? null) : item);
    return {
      ...input,
      framed: false,
      fields: [["place"], ["v"]],
      flow:
        shape === "json"
          ? flow.map({ ...pairColumns, place: t.int().nullable() }, ({ k, item, place }) => ({ k, v: item, place }))
          : flow.select((row) => ({ k: row.k, v: shape === "structs" ? row.item.n : row.item, place: row.place })),
      evaluate(world) {
        const listed = map(itemsOf(input, world), withList, world.rejects);
        const items = levels.reduce((rows, options) => unnest(rows, "item", options), listed);
        return select(items, ({ k, item, place }) => ({ k, v: numberOf(item), place }));
      },
    };
  },

  plans: (step) => [
    [
      "the items of a changing aggregate's lists, in their order",
      [
        { op: "aggregate", keys: ["k"], window: { kind: "tumbling", width: 4 }, v: "sum", w: "rows" },
        step({ shape: "lists", keepEmpty: true }),
        { op: "process", keys: ["k"], throws: false },
      ],
    ],
  ],
};
