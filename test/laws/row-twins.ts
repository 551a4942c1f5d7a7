import { type Flow, sql, t, when } from "continuum-pipeline";
import type { Row } from "../reference/items.ts";
import * as reference from "../reference/row-steps.ts";
import type { StepRecipe } from "./recipes.ts";
import { fieldOf, itemsOf, type Pair, refusal, type Twin } from "./twin.ts";

export const pairColumns = { k: t.string().nullable(), v: t.int().nullable() };
export const pairShape = { fields: [["v"]], framed: false };

export function pairsOf(input: Twin, choice?: number): Twin {
  const { of, ref } = fieldOf(input, choice);
  return {
    ...input,
    ...pairShape,
    flow: input.flow.select((row) => ({ k: row.k, v: ref(row) })),
    evaluate: (world) => reference.select(itemsOf(input, world), (row) => ({ k: row.k, v: of(row) })),
  };
}

export function whereTwin(input: Twin, choice?: number): Twin {
  const { of, ref } = fieldOf(input, choice);
  return {
    ...input,
    flow: input.flow.where((row) => ref(row).ne(1).or(row.k.eq("y"))),
    evaluate: (world) =>
      reference.where(itemsOf(input, world), (row) => (of(row) !== null && of(row) !== 1) || row.k === "y"),
  };
}

/** Each new column reads the other's old value. */
export function extendTwin(input: Twin, choice?: number): Twin {
  const { of, ref } = fieldOf(input, choice);
  const extended = (row: Row): Row => ({ ...row, v: (of(row) ?? 7) + 1, k: Number(row.v) > 3 ? "y" : row.k });
  return {
    ...input,
    flow: input.flow.extend((row) => ({
      v: ref(row).orElse(7).add(1),
      k: when(row.v.gt(3), "y", row.k),
    })) as Flow<Pair>,
    evaluate: (world) => reference.select(itemsOf(input, world), extended),
  };
}

/** A `sql` template has no live form, so on the live path each row goes to DuckDB and back, twice. */
export function templateTwin(input: Twin, choice?: number): Twin {
  const { of, ref } = fieldOf(input, choice);
  const mirrored = (row: Row): Row => ({ k: row.k, v: 4 - (of(row) ?? 0) });
  return {
    ...input,
    ...pairShape,
    flow: input.flow
      .select((row) => ({ k: row.k, v: sql`4 - coalesce(${ref(row)}, 0)`.as(t.int()) }))
      .where((row) => sql`${row.v} <> 3`.as(t.boolean())),
    evaluate: (world) => reference.where(reference.select(itemsOf(input, world), mirrored), (row) => row.v !== 3),
  };
}

/**
 * A condition that keeps every row for which it can be computed. On the live path, each product that is too large for
 * JavaScript goes to DuckDB, which makes a reject of it if it passes 64 bits. That takes a value of 6.
 */
export function overflowTwin(input: Twin, choice?: number): Twin {
  const { of, ref } = fieldOf(input, choice);
  const fits = (row: Row): boolean => {
    if (Math.abs(of(row) ?? 0) * 1.6e18 >= 2 ** 63) throw refusal("overflow");
    return true;
  };
  return {
    ...input,
    // The function reads every column. Without it, two branches that read different ones would each have the reject.
    flow: input.flow.where((row) => ref(row).orElse(0).mul(1.6e15).mul(1000).mod(7).lt(7)).filter(() => true),
    evaluate: (world) => reference.filter(itemsOf(input, world), fits, world.rejects),
  };
}

export function callTwin(input: Twin, name: string, step: Extract<StepRecipe, { throws: boolean }>): Twin {
  const { of } = fieldOf(input, step.field);
  const one = (row: object): Pair & Row => {
    const [k, v] = [(row as Pair).k, of(row)];
    if (step.throws && v !== null && v % 4 === 2) throw refusal(name, k, v);
    return { k, v: v === null ? null : 5 - v };
  };
  function* several(row: object): Iterable<Pair & Row> {
    for (let index = 0; index < Math.abs(of(row) ?? 1) % 3; index++) yield { k: "x", v: index };
    if (of(row) !== 0) yield one(row);
  }
  const keeps = (row: object): boolean => one(row).v !== 4;
  const onEvent: reference.OnEvent = (row, state, emit) => {
    const total = (3 * (state.get<number>("total") ?? 1) + (of(row) ?? 0)) % 11;
    state.set("total", total);
    if (state.has("flag")) emit({ k: "y", v: Number(state.get<bigint>("flag")) });
    if (total % 3 === 0) state.set("flag", BigInt(total));
    else state.delete("flag");
    if (total !== 5) emit({ k: row.k, v: total });
    if (step.throws && total % 4 === 2) throw refusal(name, row.k, total);
  };
  const made = (flow: Flow<Pair>, evaluate: Twin["evaluate"]): Twin => ({ ...input, ...pairShape, flow, evaluate });
  const mapped: Twin["evaluate"] = (world) => reference.map(itemsOf(input, world), one, world.rejects);
  switch (step.op) {
    case "map":
      return made(input.flow.map(pairColumns, one), mapped);
    case "mapBatches":
      return made(
        input.flow.mapBatches(pairColumns, (batch) => {
          const rows = batch.toArray().map((row) => one(withNumbers(row)));
          return { k: rows.map(({ k }) => k), v: rows.map(({ v }) => v) };
        }),
        mapped,
      );
    case "flatMap":
      return made(input.flow.flatMap(pairColumns, several), (world) =>
        reference.flatMap(itemsOf(input, world), several, world.rejects),
      );
    case "filter":
      return {
        ...input,
        flow: input.flow.filter(keeps),
        evaluate: (world) => reference.filter(itemsOf(input, world), keeps, world.rejects),
      };
    case "process":
      return made(
        input.flow.process(name, {
          ...(step.keys.length > 0 && { key: step.keys }),
          columns: pairColumns,
          onEvent: onEvent as never,
        }),
        (world) => reference.process(itemsOf(input, world), step.keys, onEvent, world.rejects),
      );
  }
}

function withNumbers(arrowRow: object): Row {
  return JSON.parse(JSON.stringify(arrowRow, (_, value) => (typeof value === "bigint" ? Number(value) : value)));
}
