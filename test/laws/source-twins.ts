import { type Flow, job } from "continuum-pipeline";
import type { JoinState } from "../reference/join.ts";
import { lookUp, rowsAsOf } from "../reference/tables.ts";
import type { StepRecipe } from "./recipes.ts";
import { referenceTable } from "./tables.ts";
import { itemsOf, type JobTwin, type Pair, type Twin } from "./twin.ts";

type Table = Flow<Pair> & { readonly name: string };

const tableFields = [["u"], ["v"]];

/** A table's current rows. Any of them can still be replaced, so they have no frontier. */
export function tableTwin(table: Table): Twin {
  return {
    flow: table,
    fields: tableFields,
    framed: false,
    timeless: false,
    evaluate: (world) => rowsAsOf(world.records, referenceTable(table.name)),
    frontier: () => Number.NaN,
  };
}

export function lookupTwin(
  { type }: Extract<StepRecipe, { op: "lookup" }>,
  name: string,
  left: Twin,
  table: Table,
): Twin {
  const tableFrontier: Twin["frontier"] = (world) => world.frontiers[table.name] ?? -Infinity;
  return {
    ...left,
    fields: [...left.fields, ...tableFields.map((path) => [name, ...path])],
    flow: left.flow.join(name, table, { on: { k: "k" }, type } as never) as Flow<Pair>,
    frontier: (world) => Math.min(left.frontier(world), tableFrontier(world)),
    evaluate(world) {
      const joined = (how: typeof type) =>
        lookUp(itemsOf(left, world), world.records, referenceTable(table.name), { name, key: "k", type: how });
      const states = joined("left").map(({ time, row }): JoinState => {
        const record = { side: "left", time, key: row.k } as const;
        if (row[name] !== null) return { ...record, state: "matched" };
        if (tableFrontier(world) > time) return { ...record, state: "expired" };
        return { ...record, state: left.frontier(world) > time ? "stalled" : "waiting" };
      });
      world.joins.set(name, { exact: !Number.isNaN(left.frontier(world)), states });
      return joined(type);
    },
  };
}

/** Cuts a flow off as a job of its own. It gives that job, and the flow of its results. */
export function jobTwin(name: string, input: Twin, options: object): [JobTwin, Twin] {
  const above = job(name, input.flow, options);
  const results: Twin = {
    ...input,
    flow: above.results(),
    // The rejects and the joins of that job are not those of the job that reads it.
    evaluate: (world) => itemsOf(input, { ...world, rejects: [], joins: new Map(), known: new Map() }),
  };
  return [{ job: above, twin: input }, results];
}
