export type EpochUnit = "s" | "ms" | "us" | "ns";

/** How to read a time that could be read in more than one way. */
export interface TimestampOptions {
  /** The unit of a number. Without it, only a number whose size leaves no doubt is accepted. */
  readonly unit?: EpochUnit;
  /** A `strptime` pattern, such as `%d/%m/%Y %H:%M`. ISO 8601 is accepted as well. */
  readonly format?: string;
  /** The IANA zone of text that has no offset. By default, UTC. */
  readonly zone?: string;
}

/** Where in a message a stream's column is found. By default, in the value's field of the same name. */
export type Origin =
  | { readonly part: "value"; readonly path: readonly string[] }
  | { readonly part: "key"; readonly path: readonly string[] }
  | { readonly part: "header"; readonly name: string }
  | { readonly part: "timestamp" };

export type DataType = { readonly nullable: boolean; readonly origin?: Origin } & (
  | { readonly kind: "string" | "int" | "bigint" | "float" | "boolean" | "json" }
  | ({ readonly kind: "timestamp" } & TimestampOptions)
  | { readonly kind: "decimal"; readonly precision: number; readonly scale: number }
  | { readonly kind: "struct"; readonly fields: Schema }
  | { readonly kind: "list"; readonly item: DataType }
);

export type Schema = Readonly<Record<string, DataType>>;

export function mapValues<A, B>(
  record: Readonly<Record<string, A>>,
  change: (value: A, name: string) => B,
): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value, name)]));
}

/** Own properties only, so that a column may be called `constructor`. */
export function typeIn(schema: Schema, name: string): DataType | undefined {
  return Object.hasOwn(schema, name) ? schema[name] : undefined;
}

export function isNumeric(type: DataType): boolean {
  return type.kind === "int" || type.kind === "bigint" || type.kind === "float" || type.kind === "decimal";
}

export function isScalar(type: DataType): boolean {
  return type.kind !== "struct" && type.kind !== "list" && type.kind !== "json";
}

export function describeType(type: DataType): string {
  switch (type.kind) {
    case "decimal":
      return `decimal(${type.precision}, ${type.scale})`;
    case "list":
      return `list(${describeType(type.item)})`;
    case "struct":
      return `struct(${Object.entries(type.fields).map(([name, field]) => `${name}: ${describeType(field)}`)})`;
    case "string":
    case "int":
    case "bigint":
    case "float":
    case "boolean":
    case "json":
    case "timestamp":
      return type.kind;
  }
}

/** Whether two types hold the same values, apart from null. */
export function sameType(a: DataType, b: DataType): boolean {
  return describeType(a) === describeType(b);
}

export function originOf(name: string, type: DataType): Origin {
  return type.origin ?? { part: "value", path: [name] };
}
