import { itemAt, type SortedList } from "../../../base/live/sorted-list.ts";
import { bytesOfValue, compareRows, type Value } from "../../../base/live/values.ts";
import type { DataType } from "../../../base/schema/data-type.ts";
import { type ExprNode, plain } from "../../../plan/expressions/expr-node.ts";
import { exprSql } from "../../../sql/expr-sql.ts";
import type { AggregateNode } from "../functions.ts";
import {
  type Accumulator,
  type CarriedPartial,
  carriedList,
  concatenated,
  type Definition,
  type NodeOf,
  oneColumn,
  type RowPosition,
  skipNulls,
} from "./definition.ts";
import { changeSorted, mergeSorted } from "./sorted-items.ts";

// These functions go by event order, so they keep each value in an entry with its row's time and id.

export const collect: Definition<"collect"> = {
  sql(aggregate) {
    const { arg, limit } = aggregate;
    const make = `list(${entrySql(arg)})${skipNulls(aggregate)}`;
    const inOrder = (entries: string): string => `coalesce(${valuesSql(`list_sort(${entries})`)}, [])`;
    if (limit === undefined) return oneColumn(make, concatenated, inOrder);
    return oneColumn(
      make,
      (partial) => cutShort(concatenated(partial), limit),
      (partial) => `CASE WHEN len(${partial}) > ${limit} THEN NULL ELSE ${inOrder(partial)} END`,
    );
  },

  live: (aggregate, mayRetract) =>
    aggregate.limit === undefined
      ? allEntries(aggregate.arg, valuesOf)
      : limitedEntries(aggregate, aggregate.limit, mayRetract),
};

export const firstOrLast: Definition<"first" | "last"> = {
  sql(aggregate) {
    const pick = aggregate.fn === "first" ? "min" : "max";
    return oneColumn(
      `${pick}(${entrySql(aggregate.arg)})${skipNulls(aggregate)}`,
      (partial) => `${pick}(${partial})`,
      (partial) => `${partial}.v`,
    );
  },

  live(aggregate, mayRetract) {
    if (!mayRetract) return oneEntry(aggregate);
    const rank = aggregate.fn === "first" ? 0 : -1;
    return allEntries(aggregate.arg, (entries) => itemAt(entries, rank)?.value ?? null);
  },
};

/** Has an accumulator absorb all of a group's values in place of its own partial. `arrange` may sort that list. */
export function everyValue(
  arg: ExprNode,
  arrange = (values: string): string => values,
): Pick<Accumulator<unknown>, "source" | "partials"> {
  return {
    source: collectNode(arg),
    partials: ([entries = ""]) => [carriedList(arrange(valuesSql(entries)), arg.type)],
  };
}

interface Entry extends RowPosition {
  readonly value: Value;
}

function allEntries(arg: ExprNode, result: (entries: SortedList<Entry>) => Value): Accumulator<SortedList<Entry>> {
  return {
    source: collectNode(arg),
    partials: ([entries]) => [carriedEntries(`list_sort(${entries})`, arg.type)],
    start: () => [],
    add(entries, value, { time, id }, sign) {
      const entry = { time, id, value };
      changeSorted(entries, entry, compareRows, sign);
      return sign * bytesOfEntry(entry);
    },
    absorb(entries, [carried]) {
      const added = readEntries(carried);
      mergeSorted(entries, added, compareRows);
      return added.reduce((bytes, entry) => bytes + bytesOfEntry(entry), 0);
    },
    result,
  };
}

/** One entry too many shows that a list is past its limit, and it doesn't matter which entries those are. */
function cutShort(entries: string, limit: number): string {
  return `${entries}[1:${limit + 1}]`;
}

interface CountedEntries {
  readonly entries: SortedList<Entry>;
  count: number;
}

/** Only a retraction can bring a group back within its limit, so with none it takes no more entries once it is past. */
function limitedEntries(aggregate: NodeOf<"collect">, limit: number, mayRetract: boolean): Accumulator<CountedEntries> {
  const all = allEntries(aggregate.arg, valuesOf);
  const isFull = ({ count }: CountedEntries): boolean => !mayRetract && count > limit;
  return {
    source: mayRetract ? all.source : aggregate,
    partials: ([entries = ""]) => all.partials([mayRetract ? entries : cutShort(entries, limit)]),
    start: () => ({ entries: [], count: 0 }),
    add(state, value, row, sign) {
      if (isFull(state)) return 0;
      state.count += sign;
      return all.add(state.entries, value, row, sign);
    },
    absorb(state, partial) {
      if (isFull(state)) return 0;
      state.count += (partial[0] as Value[]).length;
      return all.absorb(state.entries, partial);
    },
    result: ({ entries, count }) => (count > limit ? { overflow: "" } : valuesOf(entries)),
  };
}

function oneEntry(aggregate: NodeOf<"first" | "last">): Accumulator<{ entry: Entry | null }> {
  const direction = aggregate.fn === "first" ? 1 : -1;
  const add = (state: { entry: Entry | null }, value: Value, row: RowPosition): number => {
    const before = state.entry;
    if (before && direction * compareRows(row, before) >= 0) return 0;
    state.entry = { time: row.time, id: row.id, value };
    return bytesOfEntry(state.entry) - (before ? bytesOfEntry(before) : 0);
  };
  return {
    source: aggregate,
    partials: ([entry]) => [carriedEntries(`CASE WHEN ${entry} IS NOT NULL THEN [${entry}] END`, aggregate.arg.type)],
    start: () => ({ entry: null }),
    add,
    absorb(state, [carried]) {
      const [entry] = readEntries(carried);
      return entry ? add(state, entry.value, entry) : 0;
    },
    result: (state) => state.entry?.value ?? null,
  };
}

function collectNode(arg: ExprNode): AggregateNode {
  return { fn: "collect", arg, type: { kind: "list", item: arg.type, nullable: false } };
}

export function entrySql(arg: ExprNode): string {
  return `struct_pack(t := _time, id := _id, v := ${exprSql(arg)})`;
}

function valuesSql(entries: string): string {
  return `list_transform(${entries}, lambda _e: _e.v)`;
}

/** `Array.flat` is many times slower than these loops. */
function valuesOf(entries: SortedList<Entry>): Value[] {
  const values: Value[] = [];
  for (const page of entries) for (const { value } of page) values.push(value);
  return values;
}

function carriedEntries(entries: string, type: DataType): CarriedPartial {
  const inMilliseconds = `list_transform(${entries}, lambda _e: struct_pack(t := _e.t // 1000, id := _e.id, v := _e.v))`;
  const fields = { t: plain("int"), id: plain("string"), v: type };
  return carriedList(inMilliseconds, { kind: "struct", fields, nullable: false });
}

function readEntries(carried: Value | undefined): Entry[] {
  return (carried as [number, string, Value][]).map(([time, id, value]) => ({ time, id, value }));
}

/** What an entry's own object and its time take. */
const entryBytes = 56;

function bytesOfEntry({ id, value }: Entry): number {
  return entryBytes + bytesOfValue(id) + bytesOfValue(value);
}
