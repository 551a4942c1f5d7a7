import { remembered } from "../../core/base/remembered.ts";
import { type DataType, originOf, type Schema } from "../../core/base/schema/data-type.ts";
import type { StreamLayout } from "../../core/ports/format.ts";

/** The types of all the columns that read one value of a message. A column that reads inside it counts as a struct. */
export type Wanted = readonly DataType[];

/** All of a value, as a `t.json()` column has it. */
export const everything: Wanted = [{ kind: "json", nullable: true }];

/** What a stream's columns want of a message's two parts. */
export const wantedBy = remembered(({ columns, tombstoneColumns }: StreamLayout): Record<"key" | "value", Wanted> => {
  const value = wantedOfPart(columns, "value");
  const key = [...everything, ...wantedOfPart(columns, "key"), ...wantedOfPart(tombstoneColumns, "key")];
  return { value: value.length > 0 ? value : [{ kind: "struct", nullable: true, fields: {} }], key };
});

function wantedOfPart(columns: Schema, part: "key" | "value"): Wanted {
  return Object.entries(columns).flatMap(([name, type]) => {
    const origin = originOf(name, type);
    return origin.part === part ? [origin.path.reduceRight(insideStruct, type)] : [];
  });
}

export function insideStruct(type: DataType, name: string): DataType {
  return { kind: "struct", nullable: type.nullable, fields: { [name]: type } };
}

export function wants(wanted: Wanted, ...kinds: readonly DataType["kind"][]): boolean {
  return wanted.some(({ kind }) => kinds.includes(kind));
}

/** Whether it is wanted as more than some named fields. */
export function wantsWhole(wanted: Wanted): boolean {
  return wanted.some(({ kind }) => kind !== "struct");
}

export function isNullable(wanted: Wanted): boolean {
  return wanted.every(({ nullable }) => nullable);
}

/** The fields that columns name. */
export const wantedFields = remembered((wanted: Wanted): ReadonlyMap<string, Wanted> => {
  const fields = new Map<string, Wanted>();
  const whole = wantsWhole(wanted) ? everything : [];
  for (const type of wanted) {
    if (type.kind !== "struct") continue;
    for (const [name, field] of Object.entries(type.fields)) fields.set(name, [...(fields.get(name) ?? whole), field]);
  }
  return fields;
});

export const wantedItems = remembered((wanted: Wanted): Wanted => {
  const items = wanted.flatMap((type) => (type.kind === "list" ? [type.item] : []));
  if (items.length === 0) return everything;
  return wants(wanted, "json") ? [...everything, ...items] : items;
});

/** What is wanted of any value of a map, some of whose keys the columns may name. */
export const wantedValues = remembered((wanted: Wanted): Wanted => {
  const values = [...wantedFields(wanted).values()].flat();
  return values.length > 0 ? values : everything;
});
