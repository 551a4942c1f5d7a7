import { mapValues } from "../../base/schema/data-type.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { type ExprNode, plain } from "../../plan/expressions/expr-node.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import type { Session } from "../../sql/session.ts";
import { during, ident, type Relation, sqlType, unionAll } from "../../sql/text.ts";
import type { ScanTask } from "../../storage/tasks/task.ts";
import { assignWindows } from "../common/evaluation/windows.ts";
import { windowKeys } from "../common/row-zones.ts";
import { cellSql, estimateSql } from "./definitions/approx-distinct.ts";
import { bucketSql } from "./definitions/approx-quantile.ts";
import type { NodeOf } from "./definitions/definition.ts";
import { doubleSql } from "./definitions/doubles.ts";
import { entrySql } from "./definitions/event-order.ts";
import { histogramEntrySql, summedEntries } from "./definitions/histograms.ts";
import { scaledStddevOfRowsSql } from "./definitions/scaled-stddev.ts";
import { welfordCountMax, welfordSql } from "./definitions/stddev.ts";
import { definitionOf } from "./definitions/table.ts";
import { decimalTextSql, scaleOf, sumOfUnitsSql, unitsSql } from "./definitions/units.ts";
import type { AggregateNode } from "./functions.ts";
import { finishPartials, identifyPartials, partialNames, windowPartials } from "./partials.ts";
import { withSaved } from "./saved-partials.ts";
import type { AggregateStep } from "./step.ts";

/** What a hash table needs for each entry beside its text, and the share of DuckDB's memory that one pass may fill. */
const hashEntryBytes = 64;
const hashTableShare = 1 / 4;
/** What a list needs before it has any items. One of structs begins with a segment for each field. */
const listBytes = 1024;

/**
 * Whether making an aggregate's partials can fail. Those that keep a group's values, or a sketch of them, hold a list
 * for each group, which DuckDB can't spill to disk, and a sum of decimals fails past 38 digits.
 */
function hasFragilePartials(aggregate: AggregateNode): boolean {
  const { fn, arg } = aggregate;
  if (fn === "sum" || fn === "avg") return arg.type.kind === "decimal";
  if (fn === "collect") return aggregate.limit !== undefined;
  return ["countDistinct", "quantile", "stddev", "approxDistinct", "approxQuantile"].includes(fn);
}

/** Whether `aggregateDirectly` would compute any of the step's aggregates differently. */
export function canGoDirect(step: AggregateStep): boolean {
  return Object.values(step.aggregates).some(hasFragilePartials);
}

/**
 * The fallback for fragile partials. It gives the same rows as `finishPartials`, more slowly, by statements that spill
 * to disk and never overflow.
 */
export async function aggregateDirectly(
  task: ScanTask,
  step: AggregateStep,
  input: Relation,
  times: Ranges,
  saved?: Relation,
): Promise<Relation> {
  const { sql } = task;
  const rows = (await sql.table(input)).name;
  const wanted = (partials: Relation): Relation => during(identifyPartials(step, partials), times);
  const fragile = Object.entries(step.aggregates)
    .map(([name, aggregate], at) => ({ name, aggregate, columns: partialNames(aggregate, at) }))
    .filter(({ aggregate }) => hasFragilePartials(aggregate));
  // A count holds the place of each fragile aggregate, which is then computed by itself and joined on.
  const placeholder: AggregateNode = { fn: "count", type: plain("int") };
  const withoutFragile = {
    ...step,
    aggregates: mapValues(step.aggregates, (each) => (hasFragilePartials(each) ? placeholder : each)),
  };
  const savedRest = saved && `(SELECT * REPLACE (${fragile.map(({ columns }) => `0 AS ${columns[0]}`)}) FROM ${saved})`;
  const partials = withSaved(withoutFragile, await windowPartials(sql, withoutFragile, rows), savedRest);
  let result = (await sql.table(finishPartials(withoutFragile, wanted(partials)))).name;
  for (const { name, aggregate, columns } of fragile) {
    if (!aggregate.arg) continue;
    const item = `CASE WHEN ${exprSql(aggregate.arg)} IS NOT NULL THEN ${itemSql(aggregate, aggregate.arg)} END`;
    const kept = [...step.keys, ...windowKeys(step.window), "_time"].map(ident);
    const narrow = `(SELECT ${kept}, ${item} AS _value FROM ${rows})`;
    const windowed = `(SELECT * EXCLUDE (_time) FROM ${await assignWindows(sql, step, narrow, "_time")})`;
    const own = `(SELECT _id, _value FROM ${wanted(windowed)} WHERE _value IS NOT NULL)`;
    const reduced = await sql.table(
      await reduce(task, aggregate, own, saved ? { rows: wanted(saved), columns } : undefined),
    );
    const joined = `(SELECT _rows.* REPLACE (${resultSql(aggregate, "_result")} AS ${ident(name)}) FROM ${result} _rows LEFT JOIN ${reduced.name} USING (_id))`;
    result = (await sql.table(joined)).name;
  }
  return result;
}

/** What a row adds to an aggregate. Where its partial is a list, this is an item of that. */
function itemSql({ fn }: AggregateNode, arg: ExprNode): string {
  if (fn === "approxDistinct") return cellSql(arg);
  if (fn === "approxQuantile") return histogramEntrySql(bucketSql(arg), "1");
  return fn === "collect" ? entrySql(arg) : exprSql(arg);
}

/** An aggregate's result from what `reduce` gave, which is null for a group with no values. */
function resultSql(aggregate: AggregateNode, reduced: string): string {
  if (aggregate.fn === "countDistinct") return `coalesce(${reduced}, 0)`;
  if (aggregate.fn === "approxDistinct") return estimateSql(`coalesce(${reduced}, 0)`);
  if (aggregate.fn === "collect") return `CASE WHEN _is_long THEN NULL ELSE coalesce(${reduced}, []) END`;
  return reduced;
}

/** Saved partials with their `_id`s, and the names of one aggregate's columns among them. */
interface SavedColumns {
  readonly rows: Relation;
  readonly columns: readonly string[];
}

/** A `_result` for each `_id`, from its values and its saved partials. But for a sum, those are lists of more values. */
async function reduce(
  task: ScanTask,
  aggregate: AggregateNode,
  own: Relation,
  saved?: SavedColumns,
): Promise<Relation> {
  if (aggregate.fn === "sum" || aggregate.fn === "avg")
    return decimalSql(aggregate, (await task.sql.table(own)).name, saved);
  const unlisted = saved ? [`(SELECT _id, unnest(${saved.columns[0]}) AS _value FROM ${saved.rows})`] : [];
  const { name: values } = await task.sql.table(unionAll([own, ...unlisted]));
  if (aggregate.fn === "countDistinct" || aggregate.fn === "approxDistinct") return countDistinctInPasses(task, values);
  if (aggregate.fn === "approxQuantile")
    return finishInPasses(task, aggregate, (await task.sql.table(summedEntries(["_id"], values))).name);
  if (aggregate.fn === "collect") return shortLists(task, aggregate, values);
  const floats = `(SELECT _id, _value::DOUBLE AS _value FROM ${values})`;
  return aggregate.fn === "quantile" ? quantiles(task.sql, floats, aggregate.share) : stddevs(task, floats);
}

/** How many passes it takes for each to fit in memory. `entryBytes` is SQL for what one row needs. */
async function passesOver({ sql, memory }: ScanTask, rows: Relation, entryBytes: string): Promise<number> {
  const [[bytes = 0] = []] = await sql.numbers(`SELECT coalesce(sum(${entryBytes}), 0) FROM ${rows}`);
  return Math.ceil(bytes / (memory.queryBytes * hashTableShare));
}

/** Finishes each group's `_value`s as a partial that lists them. Lists can't spill, so that takes several passes. */
async function finishInPasses(task: ScanTask, aggregate: AggregateNode, items: Relation): Promise<Relation> {
  const { finish } = definitionOf(aggregate).sql(aggregate);
  const sizes = `(SELECT sum(strlen(_value::VARCHAR) + ${hashEntryBytes}) AS _bytes FROM ${items} GROUP BY _id)`;
  const passes = Math.max(1, await passesOver(task, sizes, `_bytes + ${listBytes}`));
  const share = (pass: number): Relation => `(SELECT _id, ${finish(["_items"])} AS _result
    FROM (SELECT _id, list(_value) AS _items FROM ${items} WHERE hash(_id) % ${passes} = ${pass} GROUP BY _id))`;
  const { name: results } = await task.sql.table(share(0));
  for (let pass = 1; pass < passes; pass++) await task.sql.run(`INSERT INTO ${results} FROM ${share(pass)}`);
  return `(FROM ${results})`;
}

/** The groups are counted first, so that no list is made for one that `_is_long`. */
async function shortLists(task: ScanTask, aggregate: NodeOf<"collect">, entries: Relation): Promise<Relation> {
  const long = await task.sql.table(
    `(SELECT _id, true AS _is_long FROM ${entries} GROUP BY _id HAVING count(*) > ${aggregate.limit})`,
  );
  const lists = await finishInPasses(task, aggregate, `(FROM ${entries} ANTI JOIN ${long.name} USING (_id))`);
  return unionAll([lists, long.name]);
}

/** A small group needs its values in one list. Lists can't spill, so those groups are shared out among passes. */
async function stddevs(task: ScanTask, values: Relation): Promise<Relation> {
  const { sql } = task;
  const { name: sizes } = await sql.table(`(SELECT _id, count(*) AS _size FROM ${values} GROUP BY _id)`);
  const valuesOf = (groups: Relation): Relation => `(FROM ${values} SEMI JOIN ${groups} USING (_id))`;
  const large = `(FROM ${sizes} WHERE _size > ${welfordCountMax})`;
  const small = `(FROM ${sizes} WHERE _size <= ${welfordCountMax})`;
  const { name: results } = await sql.table(scaledStddevOfRowsSql(valuesOf(large)));
  const passes = await passesOver(task, small, `strlen(_id) + (1 + _size) * ${hashEntryBytes}`);
  for (let pass = 0; pass < passes; pass++) {
    const share = valuesOf(`(FROM ${small} WHERE hash(_id) % ${passes} = ${pass})`);
    await sql.run(`INSERT INTO ${results} SELECT _id, ${welfordSql("list(_value)")} FROM ${share} GROUP BY _id`);
  }
  return `(FROM ${results})`;
}

/**
 * With a low memory limit, DuckDB can neither group nor sort millions of texts, though it should spill. So the values are
 * shared out by their hash among passes that each fit in memory. No value is in two passes, so their counts add up.
 */
async function countDistinctInPasses(task: ScanTask, values: Relation): Promise<Relation> {
  const { sql } = task;
  const passes = await passesOver(task, values, `strlen(_id) + strlen(_value::VARCHAR) + ${hashEntryBytes}`);
  const counts = await sql.create(["_id VARCHAR", "_count BIGINT"]);
  for (let pass = 0; pass < passes; pass++) {
    const distinct = `(SELECT DISTINCT * FROM ${values} WHERE hash(_value) % ${passes} = ${pass})`;
    await sql.run(`INSERT INTO ${counts} SELECT _id, count(*) FROM ${distinct} GROUP BY _id`);
  }
  return `(SELECT _id, sum(_count)::BIGINT AS _result FROM ${counts} GROUP BY _id)`;
}

/** Sorting finds each group's two nearest values, and how far `_past` the lower one the quantile lies. */
async function quantiles(sql: Session, values: Relation, share: number): Promise<Relation> {
  const inOrder = "PARTITION BY _id ORDER BY _value";
  const count = `count(*) OVER (${inOrder} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)`;
  const ranked = `(SELECT *, row_number() OVER (${inOrder}) - 1 AS _rank, (${count} - 1) * ${doubleSql(share)} AS _place
    FROM ${values})`;
  const nearest = await sql.table(`(SELECT _id, min(_value) AS _low, max(_value) AS _high,
    any_value(_place - floor(_place)) AS _past FROM ${ranked} WHERE _rank IN (floor(_place), ceil(_place)) GROUP BY _id)`);
  // Only `quantile_cont` itself rounds as it does for partials. It takes its share as a constant, so each has a branch.
  const branches = (await sql.numbers(`SELECT DISTINCT _past FROM ${nearest.name} UNION SELECT 0`)).map(
    ([past]) => `WHEN '${past}'::DOUBLE THEN list_aggregate([_low, _high], 'quantile_cont', '${past}'::DOUBLE)`,
  );
  return `(SELECT _id, CASE _past ${branches.join(" ")} END AS _result FROM ${nearest.name})`;
}

/** Decimals are summed as integers of any length. A sum is given as text, which may be too long for its column. */
function decimalSql({ fn, arg }: AggregateNode, values: Relation, saved?: SavedColumns): Relation {
  const scale = scaleOf(arg?.type);
  const terms = [`(SELECT _id, ${unitsSql("_value")} AS _term, 1 AS _terms FROM ${values})`];
  if (saved) terms.push(`(SELECT _id, ${saved.columns[0]} AS _term, ${saved.columns[1]} AS _terms FROM ${saved.rows})`);
  const sums = `(SELECT _id, ${sumOfUnitsSql("_term")} AS _units, sum(_terms)::BIGINT AS _count
    FROM ${unionAll(terms)} WHERE _terms > 0 GROUP BY _id)`;
  const total = decimalTextSql("_units", scale);
  const decimal = sqlType({ kind: "decimal", precision: 38, scale, nullable: true });
  const mean = `coalesce(TRY_CAST(${total} AS ${decimal})::DOUBLE, ${total}::DOUBLE) / _count`;
  return `(SELECT _id, ${fn === "avg" ? mean : total} AS _result FROM ${sums})`;
}
