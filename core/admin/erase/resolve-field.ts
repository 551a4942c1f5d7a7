import { invalid } from "../../base/errors.ts";
import { type DataType, describeType, isScalar, originOf, typeIn } from "../../base/schema/data-type.ts";
import type { ErasedField } from "../../catalog/stream/erased-values.ts";
import { declaredColumns, type StreamSpec } from "../../plan/stream-spec.ts";
import { listedField } from "../../storage/erased/field-items.ts";

/** A field, and whether the stream's declaration vouches for its name. */
export interface NamedField extends ErasedField {
  readonly isDeclared: boolean;
  /** Whether it is declared as a list. `type` is then that of an item. */
  readonly isList?: boolean;
}

/** The name that stands for a message's whole key. No column's can begin with an underscore. */
const wholeKey = "_key";
const text: DataType = { kind: "string", nullable: true };

/** What a name means: a column, a field within one, the key, or else a field of the message's value, compared as text. */
export function resolveField(stream: StreamSpec, name: string): NamedField {
  if (name === wholeKey) return { name, type: { ...text, origin: { part: "key", path: [] } }, isDeclared: false };
  const columns = declaredColumns(stream);
  const [top = "", ...rest] = typeIn(columns, name) ? [name] : name.split(".");
  if ([top, ...rest].includes("")) throw invalid(`"${name}" is not the name of a column.`, "Give one, such as email.");
  const column = typeIn(columns, top);
  const start = column ? originOf(top, column) : ({ part: "value", path: [top] } as const);
  if (!("path" in start)) return fieldOf(name, rest.length === 0 ? column : undefined, start);
  const origin = { ...start, path: [...start.path, ...rest] };
  // A column may have another name than the field that it comes from.
  const source = Object.entries(columns).find(
    ([other, type]) => JSON.stringify(originOf(other, type)) === JSON.stringify(origin),
  );
  return fieldOf(name, (column && memberAt(column, rest)) ?? source?.[1], origin);
}

function memberAt(type: DataType, [next, ...rest]: readonly string[]): DataType | undefined {
  if (next === undefined) return type;
  const member = type.kind === "struct" ? typeIn(type.fields, next) : undefined;
  return member && memberAt(member, rest);
}

function fieldOf(name: string, declared: DataType | undefined, origin: ErasedField["type"]["origin"]): NamedField {
  // JSON says no more about what it holds than a missing declaration does.
  if (declared?.kind === "json" && "path" in origin && origin.path.length > 0) return fieldOf(name, undefined, origin);
  const items = declared?.kind === "list" && { name, type: { ...declared.item, nullable: true, origin } };
  if (items && listedField([items])) return { ...items, isDeclared: true, isList: true };
  if (declared && !isScalar(declared)) {
    throw invalid(
      `Column "${name}" is a ${describeType(declared)}, which can't be compared with a value.`,
      declared.kind === "list"
        ? "Erase by a plain column, or by a field that is a list of text or integers."
        : `Name a field within it, as in "${name}.id".`,
    );
  }
  return { name, type: { ...(declared ?? text), nullable: true, origin }, isDeclared: declared !== undefined };
}

export function listWithOthers(name: string): Error {
  return invalid(
    `"${name}" is a list, and a list can't be matched together with another column.`,
    "Erase by it alone. Nothing was erased.",
  );
}

/** Whether two rules' fields are the same parts of a message, with the same types and in the same order. */
export function sameFields(a: readonly ErasedField[], b: readonly ErasedField[]): boolean {
  const identity = (fields: readonly ErasedField[]): string =>
    JSON.stringify(fields.map(({ type }) => [describeType(type), type.origin]));
  return identity(a) === identity(b);
}
