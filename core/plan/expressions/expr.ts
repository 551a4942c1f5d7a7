import { invalid } from "../../base/errors.ts";
import { type Column, type Decimal, type Json, typeOf } from "../../base/schema/column.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import type { CheckedDuration } from "../../base/time/checked-duration.ts";
import { type Duration, parseDuration } from "../../base/time/duration.ts";
import { exactQuotientNode, operandNode, toDecimalNode } from "./decimal-nodes.ts";
import type { ValueOf as AnyValueOf } from "./expr-functions.ts";
import {
  call,
  commonType,
  type ExprNode,
  expectKind,
  node,
  numericType,
  type Operator,
  plain,
  sinceRemedy,
  toNode,
} from "./expr-node.ts";
import { exprText } from "./expr-text.ts";
import { comparableNode, isFromPath, jsonPathNode, jsonTextNode, preferredNode, typedJsonNode } from "./json-nodes.ts";
import { itemNode, listContainsNode, listLengthNode } from "./list-nodes.ts";
import type { Ref } from "./row-ref.ts";
import { refOf } from "./struct-ref.ts";
import { partZoneNode } from "./zone.ts";

export type Numeric = number | bigint | Decimal;
export type NullOf<T> = Extract<T, null>;

/** Anything that stands for a value of type `T` in a plan. */
export interface Typed<T> {
  readonly [node]: ExprNode;
  /** Carries the value's type for the compiler. It is never set. */
  readonly _type?: { readonly value: T };
}

type Like<T> = T extends Numeric ? Numeric : T extends Date ? Date : T;
/** Text stands for a number only beside a decimal. */
type Bare<T> = T extends number | bigint ? number | bigint : T extends Date ? Date | string : Like<T>;
/** An expression or a bare value that can be compared with a `T`. */
export type Operand<T> = Typed<Like<T> | null> | Bare<NonNullable<T>> | TimeBeside<T>;
/** JSON may stand for a time. Asking `Json extends T` here would keep `Expr<A>` from being an `Expr<A | null>`. */
type TimeBeside<T> = T extends { readonly [key: string]: Json }
  ? Json extends T[string]
    ? Typed<Date | null> | Date
    : never
  : never;
type ValueOf<O> = O extends Typed<infer T> ? T : O;
export type Widest<A, B> = [Extract<A | B, Decimal>] extends [never]
  ? [Extract<A | B, bigint>] extends [never]
    ? number
    : bigint
  : Decimal;
type Arithmetic<A, O> = Expr<Widest<A, ValueOf<O>> | NullOf<A | ValueOf<O>>>;
type Num = Typed<Numeric | null> | Numeric;
type Text = Typed<string | null> | string;
type Bool = Typed<boolean | null> | boolean;
type List<Item = unknown> = Typed<readonly Item[] | null>;
/** Text and numbers are JSON to the compiler too, so only a type that takes all of JSON is let through. */
type JsonOnly<V> = Typed<V> & (Json extends V ? unknown : never);
type Convertible<V> = Typed<V> & (Typed<Numeric | string | null> | JsonOnly<V>);
type Plain = string | number | bigint | boolean | Date;
type Test<T> = Expr<boolean | NullOf<T>>;
export type DatePart = "year" | "month" | "day" | "weekday" | "hour" | "minute" | "second";
const dateParts: readonly string[] = ["year", "month", "day", "weekday", "hour", "minute", "second"];

/** A value computed for each row. As in SQL, most operations on a null give null. */
export class Expr<T> implements Typed<T> {
  declare readonly _type?: { readonly value: T };
  readonly [node]: ExprNode;

  /** @internal */
  constructor(expr: ExprNode) {
    this[node] = expr;
  }

  eq(other: Operand<T>): Test<T> {
    return compare("eq", this, [other]);
  }
  ne(other: Operand<T>): Test<T> {
    return compare("ne", this, [other]);
  }
  gt(other: Operand<T>): Test<T> {
    return compare("gt", this, [other]);
  }
  gte(other: Operand<T>): Test<T> {
    return compare("gte", this, [other]);
  }
  lt(other: Operand<T>): Test<T> {
    return compare("lt", this, [other]);
  }
  lte(other: Operand<T>): Test<T> {
    return compare("lte", this, [other]);
  }
  isIn(values: readonly Operand<T>[]): Test<T> {
    return compare("isIn", this, values);
  }

  isNull(): Expr<boolean> {
    return new Expr(call("isNull", plain("boolean"), [this[node]], false));
  }
  isNotNull(): Expr<boolean> {
    return this.isNull().not();
  }
  /** This JSON as the fallback's type, or `fallback` where it is null. */
  orElse<O extends Typed<Plain | null> | Plain, V = T>(this: JsonOnly<V>, fallback: O): Expr<NoInfer<AnyValueOf<O>>>;
  /** This value, or `fallback` where it is null. */
  orElse<O extends Operand<T>>(fallback: O): Expr<NonNullable<T> | NullOf<ValueOf<O>>>;
  orElse(fallback: unknown): unknown {
    const other = toNode(fallback, this[node].type);
    const own = preferredNode(this[node], other);
    const nullable = own.type.nullable && other.type.nullable;
    return new Expr(call("coalesce", commonType(own, other, "orElse"), [own, other], nullable));
  }

  and(this: Typed<boolean | null>, other: Bool): Test<T> {
    return apply("and", "boolean", "boolean", [this, other]);
  }
  or(this: Typed<boolean | null>, other: Bool): Test<T> {
    return apply("or", "boolean", "boolean", [this, other]);
  }
  not(this: Typed<boolean | null>): Test<T> {
    return apply("not", "boolean", "boolean", [this]);
  }

  add<O extends Num>(this: Typed<Numeric | null>, other: O): Arithmetic<T, O> {
    return arithmetic("add", this, other);
  }
  sub<O extends Num>(this: Typed<Numeric | null>, other: O): Arithmetic<T, O> {
    return arithmetic("sub", this, other);
  }
  mul<O extends Num>(this: Typed<Numeric | null>, other: O): Arithmetic<T, O> {
    return arithmetic("mul", this, other);
  }
  /** A float, or null when dividing by zero. */
  div(this: Typed<Numeric | null>, other: Num): Expr<number | null>;
  /** An exact decimal with `scale` places, with a half going away from zero. Null when dividing by zero. */
  div(this: Typed<Numeric | null>, other: Num, options: { readonly scale: number }): Expr<Decimal | null>;
  div(this: Typed<Numeric | null>, other: Num, options?: { readonly scale: number }): unknown {
    if (options === undefined) return arithmetic("div", this, other);
    return new Expr(exactQuotientNode(this[node], other, options));
  }
  /** The remainder, with this value's sign, or null when dividing by zero. */
  mod<O extends Num>(this: Typed<Numeric | null>, other: O): Arithmetic<T | null, O> {
    return arithmetic("mod", this, other);
  }
  /** The opposite number, of the same type. */
  neg(this: Typed<Numeric | null>): Expr<T> {
    return new Expr(call("neg", this[node].type, [expectKind(this[node], "number", "neg")]));
  }
  abs(this: Typed<Numeric | null>): Expr<T> {
    return rounding("abs", this);
  }
  floor(this: Typed<Numeric | null>): Expr<T> {
    return rounding("floor", this);
  }
  ceil(this: Typed<Numeric | null>): Expr<T> {
    return rounding("ceil", this);
  }
  round(this: Typed<Numeric | null>, places = 0): Expr<T> {
    return rounding("round", this, places);
  }

  /** Null where the value isn't exactly such a number. */
  toInt<V>(this: Convertible<V>): Expr<number | null> {
    return convert(this, "int");
  }
  /** Null where the value isn't exactly such a number. */
  toBigint<V>(this: Convertible<V>): Expr<bigint | null> {
    return convert(this, "bigint");
  }
  toFloat<V>(this: Convertible<V>): Expr<number | null> {
    return convert(this, "float");
  }
  /** Rounds to `scale` places, with a half going away from zero. Text that is no number gives null. */
  toDecimal<V>(
    this: Convertible<V>,
    precision: number,
    scale: number,
  ): Expr<Decimal | ([V] extends [Numeric] ? never : null)> {
    return new Expr(toDecimalNode(this[node], precision, scale));
  }
  /** A string that `get` has found comes without its quotes. */
  toText(): Expr<string | NullOf<T>> {
    if (isFromPath(this[node])) return new Expr(jsonTextNode(this[node]));
    return new Expr(call("convert", plain("string"), [this[node]]));
  }

  lower(this: Typed<string | null>): Expr<T> {
    return apply("lower", "string", "string", [this]);
  }
  upper(this: Typed<string | null>): Expr<T> {
    return apply("upper", "string", "string", [this]);
  }
  trim(this: Typed<string | null>): Expr<T> {
    return apply("trim", "string", "string", [this]);
  }
  /** The number of characters in text, or of items in a list or a JSON array. */
  length<V>(this: Typed<V> & (Typed<string | null> | List | JsonOnly<V>)): Expr<number | NullOf<T>> {
    if (hasItems(this)) return new Expr(listLengthNode(this[node]));
    return apply("length", "string", "int", [this]);
  }
  concat<O extends Text[]>(this: Typed<string | null>, ...others: O): Expr<string | NullOf<T | ValueOf<O[number]>>> {
    return apply("concat", "string", "string", [this, ...others]);
  }
  /** Whether a list has an item that equals this one. */
  contains<Item, O extends Operand<Item>>(this: List<Item>, item: O): Test<T | ValueOf<O>>;
  /** Whether a JSON array, read as a list of such values, has this one. */
  contains<V, O extends Typed<Plain | null> | Plain>(this: JsonOnly<V>, item: O): Test<T | ValueOf<O>>;
  contains(this: Typed<string | null>, text: Text): Test<T>;
  contains(this: Typed<unknown>, sought: unknown): unknown {
    if (hasItems(this)) return new Expr(listContainsNode(this[node], sought));
    return apply("contains", "string", "boolean", [this, sought]);
  }
  startsWith(this: Typed<string | null>, text: Text): Test<T> {
    return apply("startsWith", "string", "boolean", [this, text]);
  }
  endsWith(this: Typed<string | null>, text: Text): Test<T> {
    return apply("endsWith", "string", "boolean", [this, text]);
  }
  /** Whether an RE2 pattern matches anywhere in the text. */
  matches(this: Typed<string | null>, pattern: string): Test<T> {
    return apply("matches", "string", "boolean", [this, pattern]);
  }
  replace(this: Typed<string | null>, text: string, by: string): Expr<T> {
    return apply("replace", "string", "string", [this, text, by]);
  }
  /** `length` characters from `start`, which counts from 0. */
  substring(this: Typed<string | null>, start: number, length: number): Expr<T> {
    const bounds = [start, length].map((bound) => expectKind(toNode(bound), "int", "substring"));
    return new Expr(call("substring", plain("string"), [expectKind(this[node], "string", "substring"), ...bounds]));
  }

  /** A list's item, counted from 0, or from the end if `index` is negative. Null if there is no such item. */
  at<Item>(this: List<Item>, index: Typed<number | null> | number): Ref<Item | null>;
  at<V>(this: JsonOnly<V>, index: Typed<number | null> | number): Expr<Json>;
  at(this: Typed<unknown>, index: unknown): unknown {
    return referTo(itemNode(this[node], index));
  }

  /** The JSON at a path of keys and indexes. Null where there is none, or where it is JSON's null. */
  get<V>(this: JsonOnly<V>, ...path: readonly (Typed<string | number | null> | string | number)[]): Expr<Json> {
    return new Expr(
      jsonPathNode(
        this[node],
        path.map((part) => toNode(part)),
      ),
    );
  }
  /** JSON as a type, read as a stream's column is. A value that doesn't fit makes the record a reject. */
  as<U, V = T>(this: JsonOnly<V>, type: Column<U>): Ref<U | null> {
    return referTo(typedJsonNode("as", this[node], typeOf(type, "The JSON")));
  }

  /** The milliseconds from an earlier time to this one. They are negative if `other` is later. */
  since<O extends Typed<Date | null> | Date | string>(
    this: Typed<Date | null>,
    other: O,
  ): Expr<number | NullOf<T | ValueOf<O>>> {
    return apply("since", "timestamp", "int", [this, new Expr(toNode(other, plain("timestamp")))]);
  }
  epochMs(this: Typed<Date | null>): Expr<number | NullOf<T>> {
    return apply("epochMs", "timestamp", "int", [this]);
  }
  plus<D extends Duration>(this: Typed<Date | null>, duration: CheckedDuration<D>): Expr<T> {
    return shift(this, parseDuration(duration, "plus"));
  }
  minus<D extends Duration>(this: Typed<Date | null>, duration: CheckedDuration<D>): Expr<T> {
    if (typeof duration === "object") throw invalid("minus takes a duration, and was given a time.", sinceRemedy);
    return shift(this, -parseDuration(duration, "minus"));
  }
  /** A field of the date in a zone, which may be a column, or else in UTC. Weekdays run from Monday, 1, to Sunday, 7. */
  part(
    this: Typed<Date | null>,
    part: DatePart,
    { zone = "UTC" }: { readonly zone?: string | Typed<string | null> } = {},
  ): Expr<number | NullOf<T>> {
    if (!dateParts.includes(part))
      throw invalid(`"${part}" is not a part of a date.`, `Use one of ${dateParts.join(", ")}.`);
    const args = [
      expectKind(this[node], "timestamp", "part"),
      toNode(part === "weekday" ? "isodow" : part),
      partZoneNode(zone),
    ];
    return new Expr(call("datePart", plain("int"), args));
  }

  /** Without this, `row.a > 5` and `${row.a}` would quietly make a constant. */
  [Symbol.toPrimitive](): never {
    throw invalid(
      "A column was used with a JavaScript operator, but it stands for all rows and has no value here.",
      "Use its methods, such as .gt(5) and .add(1), or a plain TypeScript step such as filter or map.",
    );
  }
}

function compare<R>(operator: Operator, self: Typed<unknown>, others: readonly unknown[]): Expr<R> {
  if (others.includes(null)) throw invalid(`${operator}(null) is never true.`, "Use isNull() or isNotNull().");
  const operands = others.map((other) => toNode(other, self[node].type));
  const own = comparableNode(self[node], operands);
  for (const operand of operands) commonType(own, operand, operator);
  return new Expr(call(operator, plain("boolean"), [own, ...operands]));
}

function hasItems({ [node]: { type } }: Typed<unknown>): boolean {
  return type.kind === "list" || type.kind === "json";
}

/** A result that may be a struct, whose fields are then its properties. */
function referTo<R>(value: ExprNode): Ref<R> {
  return refOf(value, exprText(value), Expr) as Ref<R>;
}

/** A call whose arguments are all of one kind. */
export function apply<R>(
  operator: Operator,
  takes: DataType["kind"],
  gives: Parameters<typeof plain>[0],
  args: readonly unknown[],
): Expr<R> {
  return new Expr(
    call(
      operator,
      plain(gives),
      args.map((arg) => expectKind(toNode(arg), takes, operator)),
    ),
  );
}

function arithmetic<R>(operator: Operator, self: Typed<unknown>, other: unknown): Expr<R> {
  const a = expectKind(self[node], "number", operator);
  const b = expectKind(operandNode(other, a.type), "number", operator);
  const type =
    operator === "div" ? plain("float") : numericType(a.type, b.type, operator === "mul" ? (x, y) => x + y : Math.max);
  return new Expr(call(operator, type, [a, b], operator === "div" || operator === "mod" ? true : undefined));
}

function rounding<R>(operator: Operator, self: Typed<unknown>, ...places: number[]): Expr<R> {
  const value = expectKind(self[node], "number", operator);
  const type = numericType(value.type, value.type, Math.max);
  return new Expr(call(operator, type, [value, ...places.map((count) => expectKind(toNode(count), "int", operator))]));
}

function convert<R>(self: Typed<unknown>, kind: "int" | "bigint" | "float"): Expr<R> {
  if (self[node].type.kind === "json") return new Expr(typedJsonNode("asOrNull", self[node], plain(kind)));
  const value =
    self[node].type.kind === "string" ? self[node] : expectKind(self[node], "number", `A conversion to ${kind}`);
  return new Expr(call("convert", plain(kind), [value], true));
}

function shift<R>(self: Typed<unknown>, ms: number): Expr<R> {
  return new Expr(
    call("shift", plain("timestamp"), [expectKind(self[node], "timestamp", "plus or minus"), toNode(ms)]),
  );
}
