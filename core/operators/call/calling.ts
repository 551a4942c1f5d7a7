import { invalid, messageOf } from "../../base/errors.ts";
import { arrowRows, arrowTable } from "../../base/schema/arrow.ts";
import { mapValues } from "../../base/schema/data-type.ts";
import type { Row } from "../../base/schema/values.ts";
import { Turns } from "../../base/turns.ts";
import { stepsOf } from "../common/analysis/tree.ts";
import { refuseAsync } from "../common/evaluation/rejects.ts";
import type { Place } from "../common/place.ts";
import type { Step } from "../step.ts";
import type { Call, CallStep } from "./step.ts";

/** What one call gave, or what it threw. A filter gives true for a row that it keeps, and the others give their rows. */
export type CallOutcome<Converted> = readonly (Converted | true)[] | { readonly thrown: string };

/** Checks a row that the user's function gave, and turns it into the caller's own values. It throws if it doesn't fit. */
export type Convert<Converted> = (given: unknown) => Converted;

/** A call's rejects are listed under its method and its number among the plan's calls, such as "map 2". */
export function placeOfCall(plan: Step, { call }: CallStep): Place {
  const callSteps = stepsOf(plan).filter((step) => step.kind === "call");
  // A shard has a copy of the step, so the step is found by its call.
  const number = callSteps.findIndex((step) => step.call === call) + 1;
  const label = `${call.mode === "fold" ? "aggregate" : call.mode} ${number}`;
  return { label, id: label };
}

/** Runs the step's function over a page of rows, and gives an outcome for each. */
export async function callEach<C>(
  step: CallStep,
  rows: readonly Row[],
  convert: Convert<C>,
): Promise<CallOutcome<C>[]> {
  const { call } = step;
  const each = async (
    fn: (row: Row) => unknown,
    finish: (given: unknown) => (C | true)[],
  ): Promise<CallOutcome<C>[]> => {
    const outcomes: CallOutcome<C>[] = [];
    const turns = new Turns();
    for (const row of rows) {
      outcomes.push(callOnce(call.mode, fn, row, finish));
      if (turns.isOver()) await turns.next();
    }
    return outcomes;
  };
  switch (call.mode) {
    case "filter":
      return each(call.fn, (kept) => (kept ? [true] : []));
    case "map":
      return each(call.fn, (given) => [convert(given)]);
    case "flatMap":
      return each(call.fn, (given) => [...(given as Iterable<unknown>)].map(convert));
    case "fold": {
      const folded = (row: Row): Row =>
        mapValues(call.folds, (fold, name) =>
          fold.finish((row[name] as unknown[]).reduce((state, value) => fold.add(state, value), fold.start())),
        );
      return each(
        (row) => ({ ...row, ...folded(row) }),
        (given) => [convert(given)],
      );
    }
    case "mapBatches":
      return callBatch(step, call.fn, rows, convert);
  }
}

/** `finish` converts what the function returned. If either of them throws, the row becomes a reject. */
function callOnce<C>(
  mode: Call["mode"],
  fn: (row: Row) => unknown,
  row: Row,
  finish: (given: unknown) => (C | true)[],
): CallOutcome<C> {
  let given: unknown;
  try {
    given = fn(row);
    if (!(given instanceof Promise)) return finish(given);
  } catch (error) {
    return { thrown: messageOf(error) };
  }
  throw refuseAsync(given, mode);
}

/** A batch that fails is halved until the rows at fault stand alone, so batching never changes the result. */
async function callBatch<C>(
  step: CallStep,
  fn: Extract<CallStep["call"], { mode: "mapBatches" }>["fn"],
  rows: readonly Row[],
  convert: Convert<C>,
): Promise<CallOutcome<C>[]> {
  let given: Row[];
  try {
    given = arrowRows(await fn(await arrowTable(step.input.columns, rows)), step.columns);
    if (given.length === rows.length) return given.map((row) => [convert(row)]);
  } catch (error) {
    if (rows.length === 1) return [{ thrown: messageOf(error) }];
    const half = Math.floor(rows.length / 2);
    return [
      ...(await callBatch(step, fn, rows.slice(0, half), convert)),
      ...(await callBatch(step, fn, rows.slice(half), convert)),
    ];
  }
  throw invalid(
    `mapBatches was given ${rows.length} rows and returned ${given.length}.`,
    "Return one row for each, in order, and filter afterwards.",
  );
}
