import type { Value } from "../../base/live/values.ts";
import type { DataType, Schema } from "../../base/schema/data-type.ts";
import { closeBracket, openBracket } from "./ascii.ts";
import { decimalScalar } from "./decimal.ts";
import { Fields, type ValueReader } from "./fields.ts";
import { readJsonText } from "./json-text.ts";
import { checkRounding } from "./rounding.ts";
import { bigintScalar, booleanScalar, floatScalar, intScalar, type Scalar, stringScalar } from "./scalars.ts";
import { Scanner } from "./scanner.ts";
import { withShortcut } from "./shortcuts.ts";
import { timestampScalar } from "./timestamp.ts";
import { doubt, reject } from "./verdict.ts";

/** Reads JSON as a type. `name` is that of the innermost field that holds the value. */
export function valueReader(type: DataType, name: string): ValueReader {
  const read = nonNullReader(type, name);
  const readOrNull: ValueReader = (scanner) => (scanner.takeNull() ? null : read(scanner));
  return withShortcut(type, name, readOrNull);
}

/** Reads a whole key or header as a type. A scalar is plain text there, with no quotes. */
export function textReader(type: DataType): (text: string) => Value {
  const scalar = scalarOf(type);
  if (scalar !== undefined) return scalar.fromText;
  const read = nonNullReader(type, "");
  return (text) => {
    const scanner = new Scanner(Buffer.from(text));
    const value = read(scanner);
    scanner.expectEnd();
    checkRounding(scanner);
    // DuckDB only checks JSON that it has no need to take apart, so that keeps its spelling.
    return type.kind === "json" ? text : value;
  };
}

/** The values of a row or a struct: how they start out, and which of them must be filled in. */
export class RowShape {
  readonly #nulls: readonly Value[];
  readonly #required: readonly number[];

  constructor(columns: Schema) {
    const types = Object.values(columns);
    this.#nulls = types.map(() => null);
    this.#required = types.flatMap((type, slot) => (takesNull(type) ? [] : [slot]));
  }

  empty(): Value[] {
    return this.#nulls.slice();
  }

  checked(row: Value[]): Value[] {
    for (const slot of this.#required) if (row[slot] === null) reject();
    return row;
  }
}

export function takesNull(type: DataType): boolean {
  return type.nullable || type.kind === "json";
}

function nonNullReader(type: DataType, name: string): ValueReader {
  if (type.kind === "struct") return structReader(type.fields);
  if (type.kind === "list") return listReader(type.item, name);
  const scalar = scalarOf(type);
  return scalar === undefined ? readJsonText : scalarReader(type, scalar, name);
}

function scalarOf(type: DataType): Scalar | undefined {
  switch (type.kind) {
    case "string":
      return stringScalar;
    case "int":
      return intScalar;
    case "bigint":
      return bigintScalar;
    case "float":
      return floatScalar;
    case "boolean":
      return booleanScalar;
    case "decimal":
      return decimalScalar(type.precision, type.scale);
    case "timestamp":
      return timestampScalar(type);
    case "json":
    case "list":
    case "struct":
      return undefined;
  }
}

function scalarReader(type: DataType, scalar: Scalar, name: string): ValueReader {
  const { kind } = type;
  // A time's pattern could match the text of any value, even an array's.
  if (kind === "timestamp" && type.format) return doubt;
  const isExact = kind === "int" || kind === "bigint" || kind === "decimal";
  return (scanner) => {
    const token = scanner.takeToken();
    switch (token) {
      case "string":
        return scalar.fromText(scanner.string());
      case "integer":
        return scalar.fromInteger(scanner);
      case "fraction":
        if (isExact) scanner.noteExactField(name);
        return scalar.fromFraction(Number(scanner.spelling()));
      case "true":
      case "false":
        return kind === "boolean" ? token === "true" : reject();
      case "notFinite":
        return kind === "string" ? doubt() : reject();
      case "null":
        return null;
    }
  };
}

function structReader(schema: Schema): ValueReader {
  const shape = new RowShape(schema);
  const fields = new Fields();
  for (const [slot, [name, type]] of Object.entries(schema).entries())
    fields.add([name], slot, valueReader(type, name));
  return (scanner) => {
    const values = shape.empty();
    fields.readObject(scanner, values);
    return shape.checked(values);
  };
}

function listReader(item: DataType, name: string): ValueReader {
  const readItem = valueReader(item, name);
  const itemTakesNull = takesNull(item);
  return (scanner) => {
    if (scanner.peek() !== openBracket) reject();
    const items: Value[] = [];
    for (let more = scanner.enter(closeBracket); more; more = scanner.hasMore(closeBracket))
      items.push(readItem(scanner) ?? (itemTakesNull ? null : reject()));
    return items;
  };
}
