import type { Value } from "../../../core/base/live/values.ts";
import { eachItem } from "../avro-blocks.ts";
import { avroJsonLengthMax } from "../avro-cursor.ts";
import type { AvroRecord, AvroType } from "../avro-types.ts";
import type { AvroPlan, AvroStep, RecordStep } from "./avro-plan.ts";
import { scalarFill, scalarSkip } from "./avro-scalars.ts";
import { absenceFill } from "./conversions.ts";
import { doubt, type Fill, type PayloadCursor, scalarJsonMax } from "./payload-cursor.ts";

interface Compiling {
  readonly cursor: PayloadCursor;
  readonly skippedRecords: Map<AvroRecord, Fill>;
}

/** Makes the function that reads a whole payload into a row. */
export function avroRows({ root }: AvroPlan, cursor: PayloadCursor): Fill {
  const fill = fillOf(root, { cursor, skippedRecords: new Map() });
  return (row) => {
    // A field that is read by an alias is in the JSON twice.
    cursor.limitJson(avroJsonLengthMax(cursor.end - cursor.at) / 2);
    fill(row);
  };
}

function fillOf(step: AvroStep, compiling: Compiling): Fill {
  const { cursor } = compiling;
  switch (step.kind) {
    case "skip":
      return skipOf(step.type, compiling);
    case "null":
      return absenceFill(cursor, step.absence);
    case "scalar":
      return scalarFill(cursor, step.type, step.column);
    case "union":
      return unionFill(
        cursor,
        step.branches.map((branch) => fillOf(branch, compiling)),
      );
    case "list":
      return listFill(cursor, step.slot, fillOf(step.items, compiling));
    case "record":
      return recordFill(step, compiling);
  }
}

/** A value that no column reads is checked all the same, since a fault anywhere rejects its message. */
function skipOf(type: AvroType, compiling: Compiling): Fill {
  const { cursor } = compiling;
  switch (type.kind) {
    case "union":
      return unionFill(
        cursor,
        type.branches.map((branch) => skipOf(branch, compiling)),
      );
    case "array":
      return itemsFill(cursor, skipOf(type.items, compiling));
    case "map": {
      const skipValue = skipOf(type.values, compiling);
      return itemsFill(cursor, (row) => {
        cursor.skipText(cursor.int());
        skipValue(row);
      });
    }
    case "record":
      return compiling.skippedRecords.get(type) ?? recordSkip(type, compiling);
    default:
      return scalarSkip(cursor, type);
  }
}

function recordSkip(type: AvroRecord, compiling: Compiling): Fill {
  const fields: Fill[] = [];
  const skip = fieldsFill(compiling.cursor, fields, JSON.stringify(type.fields.map(({ name }) => name)).length);
  // Listed before its fields are, since they may refer to it.
  compiling.skippedRecords.set(type, skip);
  for (const field of type.fields) fields.push(skipOf(field.type, compiling));
  return skip;
}

function recordFill({ fields, namesLength, struct }: RecordStep, compiling: Compiling): Fill {
  const fill = fieldsFill(
    compiling.cursor,
    fields.map((field) => fillOf(field, compiling)),
    namesLength,
  );
  if (!struct) return fill;
  return (row) => {
    const values = new Array<Value>(struct.width).fill(null);
    fill(values);
    row[struct.slot] = values;
  };
}

function fieldsFill(cursor: PayloadCursor, fields: readonly Fill[], namesLength: number): Fill {
  return (row) => {
    cursor.enter();
    cursor.countJson(namesLength + fields.length * scalarJsonMax);
    for (let at = 0; at < fields.length; at++) (fields[at] as Fill)(row);
    cursor.leave();
  };
}

function unionFill(cursor: PayloadCursor, branches: readonly Fill[]): Fill {
  return (row) => (branches[cursor.int()] ?? doubt())(row);
}

function listFill(cursor: PayloadCursor, slot: number, fillItem: Fill): Fill {
  const item: Value[] = [null];
  const fillItems = itemsFill(cursor, (items) => {
    item[0] = null;
    fillItem(item);
    items.push(item[0]);
  });
  return (row) => {
    const items: Value[] = [];
    fillItems(items);
    row[slot] = items;
  };
}

/** Every item counts for some JSON, so that limit also ends a corrupt count. */
function itemsFill(cursor: PayloadCursor, fillItem: Fill): Fill {
  return (row) => {
    cursor.enter();
    eachItem(cursor, () => {
      cursor.countJson(scalarJsonMax);
      fillItem(row);
    });
    cursor.leave();
  };
}
