import { type Flow, stream, t } from "continuum-pipeline";
import { Table } from "../../core/builder/stream.ts";
import { scan } from "../reference/items.ts";
import { distinct, union } from "../reference/row-steps.ts";
import { families } from "./families/table.ts";
import { groupTwin } from "./group-twins.ts";
import { type History, streamNames } from "./histories.ts";
import { joinTwin } from "./join-twins.ts";
import type { StepRecipe } from "./recipes.ts";
import {
  callTwin,
  extendTwin,
  overflowTwin,
  pairColumns,
  pairShape,
  pairsOf,
  templateTwin,
  whereTwin,
} from "./row-twins.ts";
import { jobTwin, lookupTwin, tableTwin } from "./source-twins.ts";
import { tablesOf } from "./tables.ts";
import { itemsOf, type JobTwin, type Pair, type Twin } from "./twin.ts";

export function streamsOf({ scale: [, tick], lateness }: History, options = {}) {
  const columns = { at: t.timestamp(), ...pairColumns };
  return streamNames.map((name) => stream(name, { columns, time: "at", lateness: `${lateness * tick}ms`, ...options }));
}

/** The streams, and after them the tables. */
export function streamsAndTablesOf(history: History, options = {}): Sources {
  return [...streamsOf(history, options), ...tablesOf(history, options)] as Sources;
}

export type Sources = ReturnType<typeof streamsOf>;

/** The twin of a plan's last flow. `above` has the jobs that the plan was cut into, each after those that it reads. */
export interface PlanTwin extends Twin {
  readonly above: readonly JobTwin[];
}

/** Stream "a" is the first step's input, and "b" is one flow further back. `jobOptions` are for the jobs above. */
export function planOf(recipe: readonly StepRecipe[], sources: Sources, tick: number, jobOptions = {}): PlanTwin {
  const tableOf = (name: string) => sources.find((source) => source.name === name) as never;
  const above: JobTwin[] = [];
  const twins = sources.slice(0, streamNames.length).map(
    (source): Twin => ({
      ...pairShape,
      timeless: false,
      flow: source as unknown as Flow<Pair>,
      evaluate: (world) => scan(world.records, source.name),
      frontier: (world) => world.frontiers[source.name] ?? -Infinity,
    }),
  );
  const earlier = (back = 0): Twin => twins[back % twins.length] as Twin;
  for (const [at, step] of recipe.entries()) {
    const other = earlier("other" in step ? step.other : 0);
    const input = earlier(step.back);
    if (step.op === "job") {
      const [cut, results] = jobTwin(`above${above.length}`, step.extends ? extendTwin(input) : input, jobOptions);
      above.push(cut);
      twins.unshift(results);
    } else if (step.op === "table") twins.unshift(tableTwin(tableOf(step.table)));
    else if (step.op === "lookup") twins.unshift(lookupTwin(step, `s${at}`, input, tableOf(step.table)));
    else twins.unshift(stepTwin(step, `s${at}`, input, other, tick));
  }
  return { ...earlier(), above };
}

function stepTwin(
  step: Exclude<StepRecipe, { op: "job" | "table" | "lookup" }>,
  name: string,
  input: Twin,
  other: Twin,
  tick: number,
): Twin {
  switch (step.op) {
    case "family":
      return families[step.family].twin(step.options, { name, input, other, field: step.field, tick });
    case "where":
      return whereTwin(input, step.field);
    case "select":
      return pairsOf(input, step.field);
    case "extend":
      return extendTwin(input, step.field);
    case "template":
      return templateTwin(input, step.field);
    case "overflow":
      return overflowTwin(input, step.field);
    case "aggregate":
    case "top":
      return groupTwin(input, step, tick);
    case "join":
      // A join with the table itself would be a lookup.
      return joinTwin(step, name, input, other.flow instanceof Table ? pairsOf(other) : other, tick);
    case "distinct":
      return {
        ...input,
        flow: input.flow.distinct({ by: step.keys, within: `${step.within * tick}ms` }),
        evaluate: (world) => distinct(itemsOf(input, world), step.keys, step.within * tick),
      };
    case "union": {
      const [a, b] = [pairsOf(input, step.field), pairsOf(other)];
      return {
        ...pairShape,
        timeless: a.timeless || b.timeless,
        flow: a.flow.union(b.flow),
        evaluate: (world) => union(itemsOf(a, world), itemsOf(b, world)),
        frontier: (world) => Math.min(a.frontier(world), b.frontier(world)),
      };
    }
    default:
      return callTwin(input, name, step);
  }
}
