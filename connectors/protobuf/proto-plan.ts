import protobufjs, { type Field, type Type } from "protobufjs";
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
} from "../schema-registry/bulk/target.ts";
import type { FindLacked } from "../schema-registry/message-schema.ts";
import { wantsWhole } from "../schema-registry/wanted.ts";
import { hasDefault } from "./defaults.ts";
import { fieldNamed, isOneOf, mapOf } from "./fields.ts";
import { standInFor, unsetJson } from "./proto-reader.ts";
import { enumJson } from "./scalars.ts";
import { holdsJson, isAmountOf, isWrapper } from "./well-known.ts";

export interface ProtobufPlan {
  readonly encoding: "protobuf";
  readonly root: MessageStep;
}

/** What to do with one value. With no column, it is only checked. The steps of a recursive type that is skipped are a cycle. */
export type ProtoStep = ScalarStep | MessageStep | TimestampStep;

export interface ScalarStep {
  readonly kind: "scalar";
  /** Such as "sint64". An enum is an "int32". */
  readonly type: string;
  readonly column?: Column;
  /** For an enum: the JSON of each number that it lists. */
  readonly names?: ReadonlyMap<number, string>;
}

export interface MessageStep {
  readonly kind: "message";
  readonly fields: readonly FieldStep[];
  /** For the names that columns read and the writer lacks. */
  readonly lacked: readonly Absence[];
  /** The length of all the names in its JSON. */
  readonly namesLength: number;
  readonly struct?: Struct | undefined;
}

export interface TimestampStep {
  readonly kind: "timestamp";
  readonly slot: number;
  /** It reads the seconds into slot 0, and the nanoseconds into slot 1. */
  readonly parts: MessageStep;
}

export interface FieldStep {
  readonly id: number;
  readonly value: ProtoStep;
  readonly isRepeated: boolean;
  /** If a column reads its items. */
  readonly listSlot?: number;
  /** The members of a oneof have the same one. */
  readonly oneOf?: string | undefined;
  /** Undefined if the message may lack it, and no column reads it. */
  readonly absence?: Absence | undefined;
}

interface Planning {
  readonly findLacked: FindLacked;
  readonly skippedMessages: Map<Type, MessageStep>;
}

/** It mirrors `protoReader`. */
export function planProtobuf(type: Type, target: Target, findLacked: FindLacked): ProtobufPlan {
  return { encoding: "protobuf", root: messageStep(type, target, { findLacked, skippedMessages: new Map() }) };
}

function messageStep(type: Type, target: Target, planning: Planning): MessageStep {
  if (holdsJson(type) || type.fullName === ".google.protobuf.Any") unusual();
  const { fields: targets, struct } = fieldsOf(target);
  const read = new Map<Field, Target>();
  const lacked: Absence[] = [];
  for (const [name, own] of targets) {
    const member = fieldNamed(type, name);
    if (member ? isOneOf(member) : isAmountOf(type, name)) unusual();
    const found = member ? { field: member as Field } : standInFor(type, name, own.wanted, planning.findLacked);
    if ("json" in found) lacked.push(absenceOf(own, found.json));
    else if (read.has(found.field)) unusual();
    else read.set(found.field, own);
  }
  const namesLength = JSON.stringify([...targets.keys()]).length;
  return { kind: "message", fields: fieldSteps(type, read, planning), lacked, namesLength, struct };
}

function fieldSteps(type: Type, read: ReadonlyMap<Field, Target>, planning: Planning): FieldStep[] {
  return type.fieldsArray.map((field) => {
    const target = read.get(field);
    const common = { id: field.id, isRepeated: field.repeated || field.map, oneOf: field.partOf?.name };
    const step = target ? readField(field, target, planning) : { value: skippedValue(field, planning) };
    return { ...common, ...step, ...(field.required && { absence: { kind: "doubt" } }) };
  });
}

function readField(
  field: Field,
  target: Target,
  planning: Planning,
): Pick<FieldStep, "value" | "listSlot" | "absence"> {
  // protobufjs takes a zero for a field that is not set, unless the field has presence, and would then give the default.
  if (mapOf(field) || field.delimited || (hasDefault(field) && !field.hasPresence)) unusual();
  const absence = absenceOf(target, unsetJson(field, target.wanted, planning.findLacked));
  if (!field.repeated) return { value: valueStep(field, target, planning), absence };
  const { slot, items } = itemsOf(target);
  return { value: valueStep(field, items, planning), listSlot: slot, absence };
}

function valueStep({ resolvedType, type }: Field, target: Target, planning: Planning): ProtoStep {
  if (resolvedType instanceof protobufjs.Type)
    return wantsWhole(target.wanted)
      ? oneValueStep(resolvedType, target, planning)
      : messageStep(resolvedType, target, planning);
  const column = type === "float" || type === "double" ? floatColumnOf(target) : scalarColumnOf(target);
  if (!resolvedType) return { kind: "scalar", type, column };
  if (resolvedType.fullName === ".google.protobuf.NullValue") unusual();
  const json = enumJson(resolvedType, target.wanted);
  const names = new Map(Object.values(resolvedType.values).map((number) => [number, json(number, 0)]));
  return { kind: "scalar", type: "int32", column, names };
}

const wholeNumber = { kind: "int", nullable: false } as const;

/** For a message that a column reads as one value. */
function oneValueStep(type: Type, target: Target, planning: Planning): ProtoStep {
  const column = scalarColumnOf(target);
  const reading = (read: ReadonlyMap<Field, Target>): MessageStep => ({
    kind: "message",
    fields: fieldSteps(type, read, planning),
    lacked: [],
    namesLength: 0,
  });
  if (isWrapper(type)) return reading(new Map([[type.fieldsById[1] ?? unusual(), target]]));
  if (type.fullName !== ".google.protobuf.Timestamp" || column.type.kind !== "timestamp") unusual();
  const parts = ["seconds", "nanos"].map((name, slot): [Field, Target] => [
    type.fields[name] ?? unusual(),
    { wanted: [wholeNumber], readers: [{ slot, type: wholeNumber, path: [] }] },
  ]);
  return { kind: "timestamp", slot: column.slot, parts: reading(new Map(parts)) };
}

/** A field that no column reads is checked all the same, since a fault anywhere rejects its message. */
function skippedValue(field: Field, planning: Planning): ProtoStep {
  const { resolvedType } = field;
  const value: ProtoStep =
    resolvedType instanceof protobufjs.Type
      ? skippedMessage(resolvedType, planning)
      : { kind: "scalar", type: resolvedType ? "int32" : field.type };
  if (!field.map) return value;
  const key: ProtoStep = { kind: "scalar", type: mapOf(field)?.keyType ?? unusual() };
  const fields = [key, value].map((part, at) => ({ id: at + 1, value: part, isRepeated: false }));
  return { kind: "message", fields, lacked: [], namesLength: 0 };
}

function skippedMessage(type: Type, planning: Planning): MessageStep {
  const known = planning.skippedMessages.get(type);
  if (known) return known;
  const fields: FieldStep[] = [];
  const step: MessageStep = { kind: "message", fields, lacked: [], namesLength: 0 };
  // Listed before its fields are, since they may refer to it.
  planning.skippedMessages.set(type, step);
  for (const field of fieldSteps(type, new Map(), planning)) fields.push(field);
  return step;
}
