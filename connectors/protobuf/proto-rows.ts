import { limits } from "../../core/base/limits.ts";
import type { Value } from "../../core/base/live/values.ts";
import { absenceFill, checkedTime } from "../schema-registry/bulk/conversions.ts";
import { doubt, type Fill, type PayloadCursor, scalarJsonMax } from "../schema-registry/bulk/payload-cursor.ts";
import type { FieldStep, MessageStep, ProtobufPlan, ProtoStep, TimestampStep } from "./proto-plan.ts";
import { scalarFill, skipUnknown, takeSize, wireTypeOf, wireTypes } from "./wire-values.ts";

// This takes only what writers usually send. Protobuf also lets a field come twice, or in a wire type that isn't its own, and
// those messages are left to protobufjs.

interface Compiling {
  readonly cursor: PayloadCursor;
  readonly messages: Map<MessageStep, Fill>;
}

interface FieldReader {
  readonly wireType: number;
  readonly isRepeated: boolean;
  readonly fill: Fill;
  /** The number of the last message that had it. That finds a repeat with nothing to clear between messages. */
  seenIn: number;
  /** The same for its oneof, whose other members share this. */
  readonly oneOf: { seenIn: number } | undefined;
}

/** Makes the function that reads a whole payload into a row. */
export function protobufRows({ root }: ProtobufPlan, cursor: PayloadCursor): Fill {
  const fill = messageFill(root, { cursor, messages: new Map() });
  return (row) => {
    cursor.limitJson(limits.recordBytesMax);
    fill(row);
  };
}

/** It reads up to the cursor's end. */
function messageFill(step: MessageStep, compiling: Compiling): Fill {
  const { cursor } = compiling;
  const byId: (FieldReader | undefined)[] = [];
  const needed: { readonly field: FieldReader; readonly fillAbsent: Fill }[] = [];
  const lacked = step.lacked.map((absence) => absenceFill(cursor, absence));
  const jsonLength = step.namesLength + step.fields.length * scalarJsonMax;
  let messagesRead = 0;
  const fill: Fill = (row) => {
    const message = ++messagesRead;
    cursor.countJson(jsonLength);
    while (cursor.at < cursor.end) {
      const tag = takeSize(cursor);
      const field = byId[tag >>> 3];
      if (field === undefined) skipUnknown(cursor, tag);
      else readField(cursor, field, tag & 7, message, row);
    }
    for (const { field, fillAbsent } of needed) if (field.seenIn !== message) fillAbsent(row);
    for (const fillLacked of lacked) fillLacked(row);
  };
  // Listed before its fields are, since they may refer to it.
  compiling.messages.set(step, fill);
  const oneOfs = new Map(step.fields.map(({ oneOf }) => [oneOf, oneOf === undefined ? undefined : { seenIn: 0 }]));
  for (const fieldStep of step.fields) {
    const { id, value, isRepeated, oneOf, absence } = fieldStep;
    const wireType = value.kind === "scalar" ? wireTypeOf(value.type) : wireTypes.sized;
    const field = { wireType, isRepeated, fill: fieldFill(fieldStep, compiling), seenIn: 0, oneOf: oneOfs.get(oneOf) };
    byId[id] = field;
    if (absence && absence.kind !== "nulls") needed.push({ field, fillAbsent: absenceFill(cursor, absence) });
  }
  return fill;
}

function readField(cursor: PayloadCursor, field: FieldReader, wireType: number, message: number, row: Value[]): void {
  const { isRepeated, oneOf } = field;
  if (!isRepeated && (oneOf ?? field).seenIn === message) doubt();
  if (wireType === field.wireType) field.fill(row);
  else if (isRepeated && wireType === wireTypes.sized) {
    const outerEnd = narrow(cursor);
    // With no items it is as if absent.
    if (cursor.at === cursor.end) doubt();
    while (cursor.at < cursor.end) field.fill(row);
    cursor.end = outerEnd;
  } else doubt();
  field.seenIn = message;
  if (oneOf !== undefined) oneOf.seenIn = message;
}

/** Takes a size, and ends the cursor after that many bytes. Gives the end that it had. */
function narrow(cursor: PayloadCursor): number {
  const { end } = cursor;
  const start = cursor.skip(takeSize(cursor));
  cursor.end = cursor.at;
  cursor.at = start;
  return end;
}

function fieldFill({ value, listSlot }: FieldStep, compiling: Compiling): Fill {
  const fill = valueFill(value, compiling);
  if (listSlot === undefined) return fill;
  const item: Value[] = [null];
  return (row) => {
    compiling.cursor.countJson(scalarJsonMax);
    item[0] = null;
    fill(item);
    row[listSlot] ??= [];
    (row[listSlot] as Value[]).push(item[0]);
  };
}

function valueFill(step: ProtoStep, compiling: Compiling): Fill {
  const { cursor } = compiling;
  if (step.kind === "scalar") return scalarFill(cursor, step);
  if (step.kind === "timestamp") return timestampFill(step, compiling);
  const fill = compiling.messages.get(step) ?? messageFill(step, compiling);
  const { struct } = step;
  return (row) => {
    const values = struct ? new Array<Value>(struct.width).fill(null) : row;
    const outerEnd = narrow(cursor);
    cursor.enter();
    fill(values);
    cursor.leave();
    cursor.end = outerEnd;
    if (struct) row[struct.slot] = values;
  };
}

function timestampFill({ slot, parts }: TimestampStep, compiling: Compiling): Fill {
  const fillParts = valueFill(parts, compiling);
  const values: Value[] = [null, null];
  return (row) => {
    fillParts(values);
    const seconds = values[0] as number;
    const nanos = values[1] as number;
    if (nanos < 0 || nanos >= 1e9) doubt();
    row[slot] = checkedTime(seconds * 1000 + Math.floor(nanos / 1e6));
  };
}
