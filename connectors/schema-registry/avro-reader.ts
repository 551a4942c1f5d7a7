import { eachItem } from "./avro-blocks.ts";
import { AvroCursor } from "./avro-cursor.ts";
import { findStandIn, resolveField, type StandIn } from "./avro-evolution.ts";
import { bytesJson, integerJson } from "./avro-logical.ts";
import type { AvroRecord, AvroType, AvroTypes } from "./avro-types.ts";
import { registryLimits } from "./limits.ts";
import type { FindLacked, ReadPayload } from "./message-schema.ts";
import { floatJson } from "./scalar-json.ts";
import { Unreadable } from "./unreadable.ts";
import { everything, isNullable, type Wanted, wantedFields, wantedItems, wantedValues, wants } from "./wanted.ts";

type Read = (cursor: AvroCursor) => void;

/** Where the defaults and aliases come from: a reader's schema, or a search of the subject's versions. */
export type Evolution = AvroTypes | FindLacked;

export interface Resolving {
  readonly schema: AvroTypes;
  readonly evolution: Evolution;
}

/** What the readers of one schema's types share. */
interface Compiling extends Resolving {
  /** The readers of records of which no column names a field. */
  readonly wholeRecords: Map<AvroRecord, Read>;
}

/** Makes the function that turns the bytes of one of a schema's types into JSON. */
export function avroReader(schema: AvroTypes, type: AvroType, wanted: Wanted, evolution: Evolution): ReadPayload {
  const read = readerOf(type, wanted, { schema, evolution, wholeRecords: new Map() });
  return (payload) => {
    const cursor = new AvroCursor(payload);
    read(cursor);
    if (cursor.left > 0) throw new Unreadable(`${cursor.left} bytes are left over`);
    return cursor.json;
  };
}

function readerOf(type: AvroType, wanted: Wanted, compiling: Compiling): Read {
  switch (type.kind) {
    case "null":
      return (cursor) => cursor.write("null");
    case "boolean":
      return (cursor) => {
        const [byte = 0] = cursor.take(1);
        if (byte > 1) throw new Unreadable("a boolean is neither 0 nor 1");
        cursor.write(String(byte === 1));
      };
    case "int":
    case "long": {
      const json = integerJson(type.annotation);
      return (cursor) => cursor.write(json(type.kind === "int" ? cursor.int() : cursor.long()));
    }
    case "float":
      return (cursor) => cursor.write(floatJson(cursor.take(4).readFloatLE()));
    case "double":
      return (cursor) => cursor.write(floatJson(cursor.take(8).readDoubleLE()));
    case "string":
      return (cursor) => cursor.write(JSON.stringify(cursor.string()));
    case "bytes":
    case "fixed": {
      const json = bytesJson(type.annotation, wants(wanted, "decimal"));
      const size = type.kind === "fixed" ? type.size : undefined;
      return (cursor) => cursor.write(json(cursor.take(size ?? cursor.int())));
    }
    case "enum": {
      const symbols = type.symbols.map((symbol) => JSON.stringify(symbol));
      return (cursor) => cursor.write(cursor.oneOf(symbols, "an enum symbol"));
    }
    case "array":
      return blocks("[", readerOf(type.items, wantedItems(wanted), compiling), "]");
    case "map": {
      const value = readerOf(type.values, wantedValues(wanted), compiling);
      const entry: Read = (cursor) => {
        cursor.write(`${JSON.stringify(cursor.string())}:`);
        value(cursor);
      };
      return blocks("{", entry, "}");
    }
    case "record":
      return recordReader(type, wanted, compiling);
    case "union": {
      const branches = type.branches.map((branch) => readerOf(branch, wanted, compiling));
      return (cursor) => cursor.oneOf(branches, "a union branch")(cursor);
    }
  }
}

function recordReader(type: AvroRecord, wanted: Wanted, compiling: Compiling): Read {
  const named = wantedFields(wanted);
  const known = named.size === 0 ? compiling.wholeRecords.get(type) : undefined;
  if (known) return known;
  const fields: { label: string; read: Read }[] = [];
  const record = nested("{", "}", (cursor) => {
    for (const { label, read } of fields) {
      cursor.write(label);
      read(cursor);
    }
  });
  // Listed before its fields are, since they may refer to it.
  if (named.size === 0) compiling.wholeRecords.set(type, record);
  const add = (name: string, read: Read): void => {
    fields.push({ label: `${fields.length > 0 ? "," : ""}${JSON.stringify(name)}:`, read });
  };
  const { aliases, defaults, replaced } = standInsFor(type, named, compiling);
  for (const field of type.fields) {
    for (const [name, inner] of aliases.get(field.name) ?? [])
      add(name, withoutMoving(readerOf(field.type, inner, compiling)));
    // Every field must be read to reach the next. Registries refuse a name with a space, so no column reads this one.
    if (replaced.has(field.name)) add(`old ${field.name}`, readerOf(field.type, everything, compiling));
    else add(field.name, readerOf(field.type, named.get(field.name) ?? everything, compiling));
  }
  for (const [name, json] of defaults) add(name, (cursor) => cursor.write(json));
  return record;
}

interface StandIns {
  /** By the name of a writer's field: the other names by which columns read it. */
  readonly aliases: Map<string, (readonly [name: string, wanted: Wanted])[]>;
  /** The JSON for each name that has a default. */
  readonly defaults: Map<string, string>;
  /** The names that don't mean the writer's field of that name, if it has one. */
  readonly replaced: Set<string>;
}

export function standInsFor(record: AvroRecord, named: ReadonlyMap<string, Wanted>, resolving: Resolving): StandIns {
  const standIns: StandIns = { aliases: new Map(), defaults: new Map(), replaced: new Set() };
  for (const [name, wanted] of named) {
    const found = sourceOf(record, name, wanted, resolving);
    if (found && "writtenAs" in found && found.writtenAs === name) continue;
    standIns.replaced.add(name);
    if (!found) continue;
    if ("writtenAs" in found) {
      standIns.aliases.set(found.writtenAs, [...(standIns.aliases.get(found.writtenAs) ?? []), [name, wanted]]);
    } else {
      const read = avroReader(found.schema, found.type, wanted, resolving.evolution);
      standIns.defaults.set(name, read(found.bytes));
    }
  }
  return standIns;
}

function sourceOf(record: AvroRecord, name: string, wanted: Wanted, resolving: Resolving): StandIn | undefined {
  const { schema, evolution } = resolving;
  if (typeof evolution !== "function") return resolveField(schema, record, name, evolution);
  if (record.fields.some((field) => field.name === name)) return { writtenAs: name };
  const lacked = { owner: record.name, name, isNullable: isNullable(wanted) };
  return evolution(lacked, (versions) => findStandIn(schema, record, name, versions));
}

/** Leaves the value to be read again, under another name. */
function withoutMoving(read: Read): Read {
  return (cursor) => {
    const { left } = cursor;
    read(cursor);
    cursor.goBack(left - cursor.left);
  };
}

function nested(open: string, close: string, contents: Read): Read {
  return (cursor) => {
    if (++cursor.depth > registryLimits.depthMax) throw new Unreadable(`it nests over ${registryLimits.depthMax} deep`);
    cursor.write(open);
    contents(cursor);
    cursor.write(close);
    cursor.depth--;
  };
}

/** Every item writes something, so the bound on the JSON also ends a corrupt count. */
function blocks(open: string, item: Read, close: string): Read {
  return nested(open, close, (cursor) => {
    let separator = "";
    eachItem(cursor, () => {
      cursor.write(separator);
      item(cursor);
      separator = ",";
    });
  });
}
