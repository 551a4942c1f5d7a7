import { type Expr, type Flow, t, when } from "continuum-pipeline";
import fc from "fast-check";
import type { Row } from "../../reference/items.ts";
import { divide, itemAt, jsonAt, toDecimal, unitsOf } from "../../reference/money.ts";
import * as reference from "../../reference/row-steps.ts";
import { pairShape, pairsOf } from "../row-twins.ts";
import { itemsOf, type Pair, refusal, type Twin } from "../twin.ts";
import type { Family } from "./family.ts";

type Options =
  | { readonly of: "quotient"; readonly by: string; readonly scale: number; readonly overflows: boolean }
  | { readonly of: "union"; readonly isWideFirst: boolean }
  | { readonly of: "json"; readonly index: number; readonly isStrict: boolean }
  | { readonly of: "list"; readonly index: number };

const plain = { noNullPrototype: true };
const index = fc.integer({ min: -3, max: 2 });

export const money: Family<Options> = {
  options: fc.oneof(
    fc.record(
      {
        of: fc.constant("quotient"),
        by: fc.constantFrom("2", "-8", "0.3", "0"),
        scale: fc.nat(3),
        overflows: fc.boolean(),
      },
      plain,
    ),
    fc.record({ of: fc.constant("union"), isWideFirst: fc.boolean() }, plain),
    fc.record({ of: fc.constant("json"), index, isStrict: fc.boolean() }, plain),
    fc.record({ of: fc.constant("list"), index }, plain),
  ),

  twin(options, { input, other, field }) {
    const pairs = pairsOf(input, field);
    if (options.of === "union") return unionTwin(pairs, pairsOf(other), options.isWideFirst);
    if (options.of === "quotient") return quotientTwin(options.overflows ? overflowTwin(pairs) : pairs, options);
    return options.of === "json" ? jsonTwin(pairs, options) : listTwin(pairs, options.index);
  },

  plans: (step) => [
    [
      "a widening union of exact quotients and values from JSON",
      [
        step({ of: "quotient", by: "-8", scale: 2, overflows: false }),
        step({ of: "json", index: -1, isStrict: false }, { back: 2 }),
        step({ of: "union", isWideFirst: false }, { other: 1 }),
      ],
    ],
  ],
};

// Other steps want small whole numbers, so a decimal is passed on as the remainder of its units, which every digit affects.

const digestOf = (decimal: Expr<never>, scale: number) =>
  decimal
    .mul(10 ** scale)
    .mod(7)
    .toInt();

function digest(decimal: string | null): number | null {
  return decimal === null ? null : (unitsOf(decimal) % 7) + 0;
}

function quotientTwin(input: Twin, { by, scale }: { by: string; scale: number }): Twin {
  return {
    ...input,
    flow: input.flow.extend((row) => ({ v: digestOf(row.v.add("0.01").neg().div(by, { scale }), scale) })),
    evaluate: (world) =>
      reference.select(itemsOf(input, world), ({ k, v }) => ({
        k,
        v: digest(divide(v === null ? null : `${-(100 * v + 1)}e-2`, by, scale)),
      })),
  };
}

/** A condition that keeps every row whose quotient has at most 38 digits. That leaves out the values from 5 up. */
function overflowTwin(input: Twin): Twin {
  const fits = ({ v }: Row): boolean => {
    if (Math.abs(v ?? 0) >= 5) throw refusal("overflow");
    return true;
  };
  return {
    ...input,
    // The function reads every column, so that branches which read different ones share the reject.
    flow: input.flow.where((row) => row.v.orElse(0).div("0.5", { scale: 37 }).isNotNull()).filter(() => true),
    evaluate: (world) => reference.filter(itemsOf(input, world), fits, world.rejects),
  };
}

/** One side has ints, and the other has eighths, which lose a digit if the union takes the narrower type. */
function unionTwin(ints: Twin, other: Twin, isWideFirst: boolean): Twin {
  const eighths = other.flow.extend((row) => ({ v: row.v.div(8).toDecimal(20, 3) }));
  const united = isWideFirst ? eighths.union(ints.flow) : ints.flow.union(eighths);
  const digests = (twin: Twin, divisor: number) => (world) =>
    reference.select(itemsOf(twin, world), ({ k, v }) => ({ k, v: digest(divide(v, divisor, 3)) }));
  const sides = [digests(ints, 1), digests(other, 8)];
  return {
    ...pairShape,
    timeless: ints.timeless || other.timeless,
    flow: united.extend((row) => ({ v: digestOf(row.v, 3) })),
    evaluate: (world) => reference.union(...(isWideFirst ? sides.toReversed() : sides).map((side) => side(world))),
    frontier: (world) => Math.min(ints.frontier(world), other.frontier(world)),
  };
}

const wrongType = refusal("wrong type").message;

/** The items are a number, or text where that should be, and then a number with a fraction. Some rows have only the first. */
function documentOf({ k, v }: Pair): Row {
  const items = [v === 2 ? wrongType : v, (v ?? 0) / 8].slice(0, k === "y" ? 1 : 2);
  return { json: { "k.*": k, items: items.map((n) => ({ n })) } };
}

function jsonTwin(input: Twin, { index, isStrict }: { index: number; isStrict: boolean }): Twin {
  const path = ["items", index, "n"];
  const documents = input.flow.map({ json: t.json() }, documentOf);
  const checked = documents
    .where(({ json }) => json.get("items", 0, "n").as(t.int()).orElse(0).ne(1))
    .filter(() => true);
  const passes = ({ json }: Row): boolean => {
    const first = jsonAt(json, ["items", 0, "n"]);
    if (first === wrongType) throw refusal("wrong type");
    return first !== 1;
  };
  const pairOf = ({ json }: Row): Row => {
    const found = jsonAt(json, path);
    return { k: jsonAt(json, ["k.*"]), v: typeof found === "number" ? digest(toDecimal(found, 20, 2)) : null };
  };
  return {
    ...input,
    flow: (isStrict ? checked : documents).select(({ json }) => ({
      k: json.get("k.*").toText(),
      v: digestOf(json.get(...path).toDecimal(20, 2), 2),
    })),
    evaluate(world) {
      const all = reference.map(itemsOf(input, world), documentOf, world.rejects);
      return reference.select(isStrict ? reference.filter(all, passes, world.rejects) : all, pairOf);
    },
  };
}

const listColumns = {
  k: t.string().nullable(),
  numbers: t.list(t.int()),
  visits: t.list(t.struct({ at: t.timestamp() })),
};

function listsOf({ k, v }: Pair): Row {
  const numbers = Array.from({ length: Math.abs(v ?? 0) % 4 }, (_, at) => (Math.abs(v) + at * at) % 5);
  return { k, numbers, visits: numbers.map((ms) => ({ at: new Date(ms) })) };
}

function listTwin(input: Twin, index: number): Twin {
  const pairOf = ({ k, numbers, visits }: Row): Row => {
    const visit = itemAt(visits, index);
    return { k: numbers.includes(3) ? "y" : k, v: visit && visit.at.getTime() - 2 + numbers.length };
  };
  return {
    ...input,
    flow: input.flow.map(listColumns, listsOf).select(({ k, numbers, visits }) => ({
      k: when(numbers.contains(3), "y", k),
      v: visits.at(index).at.since(new Date(2)).add(numbers.length()),
    })) as Flow<Pair>,
    evaluate: (world) => reference.select(reference.map(itemsOf(input, world), listsOf, world.rejects), pairOf),
  };
}
