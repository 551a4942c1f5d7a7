import { within } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import { fingerprint } from "../../base/fingerprint.ts";
import { type Schema, typeIn } from "../../base/schema/data-type.ts";
import type { Duration } from "../../base/time/duration.ts";
import { foreverMs } from "../../base/time/duration.ts";
import type { JobSpec } from "../../builder/job.ts";
import { viewJobName } from "../../catalog/views.ts";
import {
  type Aggregate,
  approxDistinct,
  approxQuantile,
  avg,
  collect,
  count,
  countDistinct,
  first,
  last,
  max,
  min,
  nthLargest,
  nthSmallest,
  quantile,
  stddev,
  sum,
} from "../../operators/aggregate/functions.ts";
import { aggregateStep } from "../../operators/aggregate/step.ts";
import { planText } from "../../operators/common/analysis/plan-text.ts";
import { selectStep } from "../../operators/select/step.ts";
import type { Step } from "../../operators/step.ts";
import { sourceStep } from "../../operators/table/step.ts";
import { unionStep } from "../../operators/union/step.ts";
import { whereStep } from "../../operators/where/step.ts";
import { Expr } from "../../plan/expressions/expr.ts";
import { and } from "../../plan/expressions/expr-functions.ts";
import { columnNode, columnOf } from "../../plan/expressions/row-ref.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { calendar, hopping, session, type Window } from "../../plan/windows.ts";
import { literalOf } from "../reports/key-values.ts";
import type { PlainRequest, plainAggregates } from "./view-request.ts";

const sorted = <T>(values: readonly T[]): T[] => [...new Set(values)].sort();
const byName = <T>(record: Readonly<Record<string, T>> = {}): [string, T][] =>
  Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));

/**
 * A view as a job. Whatever has no order in a request is sorted, so requests that mean the same have one plan, and the
 * plan's fingerprint is a new view's id. The request's `from` must be a number by now.
 */
export function planView(request: PlainRequest, streamOf: (name: string) => StreamSpec, id?: string): JobSpec {
  const plan = within("The view", () => planOf(request, sorted([request.stream].flat()).map(streamOf)));
  const version = fingerprint(planText(plan));
  const levels = [{ ageMs: foreverMs, everyMs: 0 }];
  return {
    name: viewJobName(id ?? version),
    declared: plan,
    plan,
    joins: [],
    version,
    levels,
    keepMs: undefined,
    rebuild: true,
    sealAfterMs: undefined,
    shards: 1,
    sinks: [],
  };
}

function planOf(request: PlainRequest, streams: readonly StreamSpec[]): Step {
  const { groupBy = [], window, aggregates } = request;
  const keys = sorted(groupBy);
  const used = sorted([...keys, ...Object.values(aggregates).flatMap(({ column }) => column ?? [])]);
  const [one, ...others] = streams.map((stream) =>
    within(`stream "${stream.name}"`, () => inputOf(stream, request, used)),
  );
  if (!one) throw invalid("It names no stream.", "Name one.");
  const input = others.length > 0 ? unionStep(one, others) : one;
  const outputs = byName(aggregates).map(([name, aggregate]) => [name, aggregateOf(input.columns, aggregate)]);
  return aggregateStep(
    input,
    { keys, ...(window !== undefined && { window: windowOf(window) }) },
    Object.fromEntries(outputs),
  );
}

/** One stream's records that meet the request's conditions, with only the columns that the view uses. */
function inputOf(stream: StreamSpec, { where, from }: PlainRequest, used: readonly string[]): Step {
  const scan = rowsSince(stream, from === undefined ? undefined : Number(from));
  const { columns } = scan;
  const [test, ...moreTests] = byName(where).flatMap(([column, condition]) => testsOf(columns, column, condition));
  const values = used.map((name) => {
    const meansStreamName = name === "stream" && !typeIn(columns, name);
    return [name, meansStreamName ? stream.name : columnIn(columns, name)];
  });
  // A step needs a column, even if its rows are only counted.
  const selected = Object.fromEntries(values.length > 0 ? values : [["at", columnIn(columns, stream.time)]]);
  const filtered = test ? whereStep(scan, moreTests.length > 0 ? and(test, ...moreTests) : test) : scan;
  return selectStep(filtered, {}, selected);
}

/** A stream's records from a time on, or those of a table's current rows that are from then. */
function rowsSince(stream: StreamSpec, since: number | undefined): Step {
  const source = sourceStep(stream);
  if (since === undefined) return source;
  if (source.kind === "scan") return { ...source, since };
  return whereStep(source, columnIn<Date>(source.columns, stream.time).gte(new Date(since)));
}

/** Its type is checked as the plan is built, since the compiler can't know it. */
function columnIn<T = string>(columns: Schema, name: string): Expr<T> {
  return new Expr(columnNode(columns, name));
}

function testsOf(
  columns: Schema,
  name: string,
  condition: NonNullable<PlainRequest["where"]>[string],
): Expr<boolean | null>[] {
  const column = columnIn(columns, name);
  const type = columnOf(columns, name);
  const literal = (value: unknown): Expr<string> => {
    if (type.kind === "bigint" && /^-?\d+$/.test(String(value)))
      return new Expr(literalOf(BigInt(String(value)), type, name));
    // A number is compared as it is, so that an int may be above 1.5.
    const given = typeof value === "number" && type.kind === "int" ? { ...type, kind: "float" as const } : type;
    return new Expr(literalOf(value, given, name));
  };
  const tests = condition === null ? { isNull: true } : typeof condition === "object" ? condition : { eq: condition };
  return byName<unknown>(tests).map(([test, value]) => {
    if (test === "isNull") return value ? column.isNull() : column.isNotNull();
    if (test !== "in") return column[test as "eq"](literal(value)) as Expr<boolean | null>;
    const values = sorted(value as unknown[]).map(literal);
    return (values.length === 1 && values[0] ? column.eq(values[0]) : column.isIn(values)) as Expr<boolean | null>;
  });
}

const ofOneColumn: Readonly<
  Record<"count" | (typeof plainAggregates)[number], (column: Expr<number>) => Aggregate<unknown>>
> = { count, sum, min, max, avg, first, last, countDistinct, approxDistinct, stddev, collect };

function aggregateOf(columns: Schema, wanted: PlainRequest["aggregates"][string]): Aggregate<unknown> {
  if (wanted.column === undefined) return count();
  const column = columnIn<number>(columns, wanted.column);
  switch (wanted.fn) {
    case "nthLargest":
      return nthLargest(column, wanted.n);
    case "nthSmallest":
      return nthSmallest(column, wanted.n);
    case "quantile":
      return quantile(column, wanted.q);
    case "approxQuantile":
      return approxQuantile(column, wanted.q);
    default:
      // A new function with no case above must be in this table, or this doesn't compile.
      return ofOneColumn[wanted.fn](column);
  }
}

function windowOf(window: NonNullable<PlainRequest["window"]>): Window {
  if (typeof window === "string") return windowOf({ width: window });
  if ("session" in window) return session(window.session as Duration);
  if ("calendar" in window) return calendar(window.calendar, { zone: window.zone ?? "UTC" });
  return hopping(window.width as Duration, (window.step ?? window.width) as Duration);
}
