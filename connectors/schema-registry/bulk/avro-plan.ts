import { type Evolution, type Resolving, standInsFor } from "../avro-reader.ts";
import type { AvroRecord, AvroType, AvroTypes } from "../avro-types.ts";
import { wantedFields } from "../wanted.ts";
import {
  type Absence,
  absenceOf,
  type Column,
  fieldsOf,
  floatColumnOf,
  itemsOf,
  type Struct,
  scalarColumnOf,
  type Target,
  unusual,
} from "./target.ts";

export interface AvroPlan {
  readonly encoding: "avro";
  readonly root: AvroStep;
}

/** What to do with one value. */
export type AvroStep =
  | { readonly kind: "skip"; readonly type: AvroType }
  | { readonly kind: "null"; readonly absence: Absence }
  | { readonly kind: "scalar"; readonly type: AvroType; readonly column: Column }
  | { readonly kind: "union"; readonly branches: readonly AvroStep[] }
  | { readonly kind: "list"; readonly slot: number; readonly items: AvroStep }
  | RecordStep;

export interface RecordStep {
  readonly kind: "record";
  /** One for each of the writer's fields, and then one with no bytes for each field that it lacks. */
  readonly fields: readonly AvroStep[];
  /** The length of all the names in its JSON. */
  readonly namesLength: number;
  readonly struct: Struct | undefined;
}

interface Planning extends Resolving {
  /** A field that is read by an alias is in the JSON twice. The bound on its length allows for that, but not at two levels. */
  readonly isInAlias: boolean;
}

/** It mirrors `avroReader`. */
export function planAvro(schema: AvroTypes, target: Target, evolution: Evolution): AvroPlan {
  if (schema.root.kind !== "record") unusual();
  return { encoding: "avro", root: recordStep(schema.root, target, { schema, evolution, isInAlias: false }) };
}

function stepOf(type: AvroType, target: Target, planning: Planning): AvroStep {
  switch (type.kind) {
    case "null":
      return { kind: "null", absence: absenceOf(target) };
    case "union":
      return { kind: "union", branches: type.branches.map((branch) => stepOf(branch, target, planning)) };
    case "record":
      return recordStep(type, target, planning);
    case "array": {
      const { slot, items } = itemsOf(target);
      return { kind: "list", slot, items: stepOf(type.items, items, planning) };
    }
    case "map":
      return unusual();
    case "float":
    case "double":
      return { kind: "scalar", type, column: floatColumnOf(target) };
    default:
      return { kind: "scalar", type, column: scalarColumnOf(target) };
  }
}

function recordStep(type: AvroRecord, target: Target, planning: Planning): RecordStep {
  const { fields: targets, struct } = fieldsOf(target);
  const { aliases, defaults, replaced } = standInsFor(type, wantedFields(target.wanted), planning);
  const lacked = new Map(targets);
  const written = type.fields.map((field): AvroStep => {
    const names = (aliases.get(field.name) ?? []).map(([name]) => name);
    const isAliased = names.length > 0;
    if (targets.has(field.name) && !replaced.has(field.name)) names.push(field.name);
    const [name, another] = names;
    if (name === undefined) return { kind: "skip", type: field.type };
    if (another !== undefined || (isAliased && planning.isInAlias)) unusual();
    lacked.delete(name);
    return stepOf(field.type, targets.get(name) as Target, { ...planning, isInAlias: planning.isInAlias || isAliased });
  });
  const absent = [...lacked].map(
    ([name, own]): AvroStep => ({ kind: "null", absence: absenceOf(own, defaults.get(name)) }),
  );
  const names = [...type.fields.map(({ name }) => name), ...replaced];
  return { kind: "record", fields: [...written, ...absent], namesLength: JSON.stringify(names).length, struct };
}
