import { invalid } from "../errors.ts";
import { limits } from "../limits.ts";
import { isZone } from "../time/calendar.ts";
import { type DataType, mapValues, type Origin, type Schema, type TimestampOptions } from "./data-type.ts";
import { checkTimePattern } from "./time-pattern.ts";

/** An exact decimal, as text: `"0.10"`. */
export type Decimal = `${number}`;
export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json };

export class Column<T = unknown> {
  /** Carries the value's type for the compiler. It is never set. */
  declare readonly value?: T;
  /** @internal */
  readonly type: DataType;

  /** @internal */
  constructor(type: DataType) {
    this.type = type;
  }

  /** Accepts a null or a missing value. */
  nullable(): Column<T | null> {
    return new Column({ ...this.type, nullable: true });
  }

  /** Reads a stream's column from another field of the message, or a nested one: `.from("user", "id")`. */
  from(...path: [string, ...string[]]): Column<T> {
    return this.#at({ part: "value", path });
  }

  /** Reads a stream's column from the message's key: all of it as text, or a field of it. */
  fromKey(...path: string[]): Column<T> {
    return this.#at({ part: "key", path });
  }

  /** Reads a stream's column from the last header with this name, as text. */
  fromHeader(name: string): Column<T> {
    return this.#at({ part: "header", name });
  }

  /** Reads a stream's column from the log's own timestamp for the record. */
  fromTimestamp(): Column<T> {
    if (this.type.kind === "timestamp") return this.#at({ part: "timestamp" });
    throw invalid("Only a timestamp column can come from the log's timestamp.", "Use t.timestamp().fromTimestamp().");
  }

  #at(origin: Origin): Column<T> {
    return new Column({ ...this.type, origin });
  }
}

export type Columns = Readonly<Record<string, Column>>;
export type Simplify<T> = { [K in keyof T]: T[K] } & {};
export type RowOf<C extends Columns> = { -readonly [K in keyof C]: C[K] extends Column<infer T> ? T : never } & {};

/** What may be given for a value: a time as text or milliseconds, a decimal or bigint as text or a number. */
export type Input<T> = Json extends T
  ? T
  : T extends Date
    ? Date | string | number
    : T extends bigint
      ? bigint | number | string
      : T extends Decimal
        ? string | number
        : T extends readonly (infer Item)[]
          ? readonly Input<Item>[]
          : T extends object
            ? InputRow<T>
            : T;
export type InputRow<R> = { readonly [K in keyof R as null extends R[K] ? never : K]: Input<R[K]> } & {
  readonly [K in keyof R as null extends R[K] ? K : never]?: Input<R[K]> | undefined;
};

/** SQL ignores letter case in names, and a leading underscore marks Continuum's own columns. */
export function checkColumnNames(names: readonly string[], nested = false): void {
  if (names.length === 0) throw invalid("There are no columns.", "Give at least one.");
  if (names.length > limits.columnsMax) {
    throw invalid(`There are ${names.length} columns.`, `Keep to ${limits.columnsMax}, or put the rest in a t.json().`);
  }
  const seen = new Map<string, string>();
  for (const name of names) {
    if (name === "" || name === "__proto__" || name.includes("\0") || (!nested && name.startsWith("_"))) {
      throw invalid(
        `A column can't be called ${JSON.stringify(name)}: names are not empty, and those that begin with "_" are Continuum's.`,
        `Give it another name; a stream's column can still read that field, with .from(${JSON.stringify(name)}).`,
      );
    }
    const twin = seen.get(name.toLowerCase());
    if (twin !== undefined) throw invalid(`The columns "${twin}" and "${name}" have the same name.`, "Rename one.");
    seen.set(name.toLowerCase(), name);
  }
}

export function schemaOf(columns: Columns, nested = false): Schema {
  checkColumnNames(Object.keys(columns ?? {}), nested);
  return mapValues(columns, (column, name) => typeOf(column, `Column "${name}"`));
}

export function typeOf(column: Column, what: string): DataType {
  if (!(column instanceof Column)) throw invalid(`${what} has no type.`, "Give it one, such as t.string().");
  if (depthOf(column.type) <= limits.nestingMax) return column.type;
  throw invalid(`${what} nests over ${limits.nestingMax} deep.`, "Use t.json() for the inner levels.");
}

function depthOf(type: DataType): number {
  if (type.kind === "list") return 1 + depthOf(type.item);
  return type.kind === "struct" ? 1 + Math.max(...Object.values(type.fields).map(depthOf)) : 0;
}

function decimal(precision: number, scale: number): Column<Decimal> {
  if (
    !(Number.isInteger(precision) && Number.isInteger(scale) && scale >= 0 && scale <= precision) ||
    precision < 1 ||
    precision > 38
  ) {
    throw invalid(
      `t.decimal(${precision}, ${scale}) can't be stored.`,
      "Use a precision of 1 to 38 and a scale from 0 to it.",
    );
  }
  return new Column({ kind: "decimal", precision, scale, nullable: false });
}

function timestamp({ unit, format, zone }: TimestampOptions = {}): Column<Date> {
  if (unit !== undefined && !["s", "ms", "us", "ns"].includes(unit)) {
    throw invalid(`"${unit}" is not a unit for a timestamp.`, 'Use "s", "ms", "us" or "ns".');
  }
  if (zone !== undefined && !isZone(zone)) {
    throw invalid(`"${zone}" is not a time zone.`, 'Use an IANA name, such as "Europe/Berlin".');
  }
  if (format !== undefined) checkTimePattern(format);
  return new Column({ kind: "timestamp", nullable: false, unit, format, zone });
}

/** The column types. */
export const t = {
  string: (): Column<string> => new Column({ kind: "string", nullable: false }),
  /** A safe integer: at most 2^53 - 1 either way. */
  int: (): Column<number> => new Column({ kind: "int", nullable: false }),
  /** A signed 64-bit integer. */
  bigint: (): Column<bigint> => new Column({ kind: "bigint", nullable: false }),
  float: (): Column<number> => new Column({ kind: "float", nullable: false }),
  decimal,
  boolean: (): Column<boolean> => new Column({ kind: "boolean", nullable: false }),
  /** An instant, to the millisecond. */
  timestamp,
  struct: <C extends Columns>(fields: C): Column<RowOf<C>> =>
    new Column({ kind: "struct", fields: schemaOf(fields, true), nullable: false }),
  list: <T>(item: Column<T>): Column<T[]> =>
    new Column({ kind: "list", item: typeOf(item, "A list's item"), nullable: false }),
  json: (): Column<Json> => new Column({ kind: "json", nullable: false }),
} as const;
