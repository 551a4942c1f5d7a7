import type { DecodeContext, Decoded, DecodedKey, RawMessage } from "../../core/ports/format.ts";
import type { KeyOrMessage } from "../schema-registry/frame.ts";
import { unframedKey } from "../schema-registry/key-text.ts";
import { convert } from "./convert.ts";
import type { DecimalEncoding } from "./decimals.ts";
import { type Envelope, envelopeOf } from "./envelope.ts";
import { exactText, fieldIn, isObject, type JsonObject } from "./exact-json.ts";
import { type FieldTypes, fieldTypes } from "./field-types.ts";
import type { Payload, ReadPayload } from "./payloads.ts";
import { isLoggedValue, isPlaceholder } from "./placeholder.ts";
import { badField, orReject, Rejection } from "./rejection.ts";

type Entry = readonly [name: string, value: unknown];

/** Turns one batch of Debezium's messages into the changes of a table with these columns. */
export class ChangeDecoder {
  readonly #read: ReadPayload;
  readonly #readsKey: boolean;
  readonly #readsWholeKey: boolean;
  readonly #decimals: DecimalEncoding | undefined;
  /** Undefined if the columns are not known, and then every field is read. */
  readonly #rowTypes: FieldTypes | undefined;
  /** A key's fields have the names that they have in the row, so columns that come from either describe them. */
  readonly #keyTypes: FieldTypes | undefined;

  constructor(read: ReadPayload, { readsKey, columns }: DecodeContext, decimals: DecimalEncoding | undefined) {
    this.#read = read;
    this.#readsKey = readsKey;
    this.#readsWholeKey = Object.values(columns ?? {}).some(
      ({ origin }) => origin?.part === "key" && origin.path.length === 0,
    );
    this.#decimals = decimals;
    this.#rowTypes = columns && fieldTypes(columns, ["value"]);
    this.#keyTypes = columns && fieldTypes(columns, ["key", "value"]);
  }

  change(message: RawMessage): Decoded {
    return orReject(() => {
      const envelope = envelopeOf(this.#read(message, "value"));
      const { kind, at } = envelope;
      if (kind === "truncate") return { json: "{}", change: { kind, at } };
      if (kind === "delete") return { json: "{}", key: this.#deletedKey(message, envelope), change: { kind, at } };
      const { row, unchanged } = this.#writtenRow(envelope);
      const change = unchanged.length > 0 ? { kind, at, unchanged } : { kind, at };
      const key = this.#readsKey && message.key ? { key: this.#keyText(message) } : {};
      return { json: exactText(row), ...key, change };
    });
  }

  tombstoneKey(message: KeyOrMessage): DecodedKey {
    return message.key ? orReject(() => ({ key: this.#keyText(message) })) : unframedKey(null);
  }

  #writtenRow({ before, after }: Envelope): { row: JsonObject; unchanged: string[] } {
    if (!isObject(after.value)) {
      const remedy = "debezium() reads the changes of relational databases, as their connectors write them.";
      throw badField("after", after.value, "is not the row that was written", remedy);
    }
    const entries: Entry[] = [];
    const unchanged: string[] = [];
    for (const name of namesRead(after.value, this.#rowTypes)) {
      if (!isPlaceholder(after.value[name])) entries.push(this.#entry(after, name, this.#rowTypes));
      else if (isLoggedValue(fieldIn(before.value, name))) entries.push(this.#entry(before, name, this.#rowTypes));
      else unchanged.push(name);
    }
    return { row: Object.fromEntries(entries), unchanged };
  }

  #deletedKey(message: RawMessage, { before }: Envelope): string {
    // A column that has the whole key as text needs the same text from a delete as from the write before it.
    if (this.#readsWholeKey && message.key) return this.#keyText(message);
    const inKey = this.#keyEntries(this.#read(message, "key"));
    if (inKey.length === 0 && !isObject(before.value)) {
      const remedy = "Give the database's table a primary key, or REPLICA IDENTITY FULL.";
      throw new Rejection(`The delete names no row: it has no "before", and its key has no fields. ${remedy}`);
    }
    const row = isObject(before.value) ? before.value : {};
    const logged = namesRead(row, this.#keyTypes).filter((name) => !isPlaceholder(row[name]));
    const inRow = logged.flatMap((name) => {
      const entry = (): Entry[] => [this.#entry(before, name, this.#keyTypes)];
      if (inKey.length === 0) return entry();
      // The key names the row, so a bad value in another field must not keep that row alive.
      const converted = orReject(entry);
      return "reject" in converted ? [] : converted;
    });
    return exactText(Object.fromEntries([...inRow, ...inKey]));
  }

  #keyText(message: KeyOrMessage): string {
    const key = this.#read(message, "key");
    if (isObject(key.value)) return exactText(Object.fromEntries(this.#keyEntries(key)));
    return typeof key.value === "string" ? key.value : exactText(key.value);
  }

  #keyEntries(key: Payload): Entry[] {
    return isObject(key.value) ? Object.keys(key.value).map((name) => this.#entry(key, name, this.#keyTypes)) : [];
  }

  #entry({ value, schema }: Payload, name: string, types: FieldTypes | undefined): Entry {
    const field = { name, value: fieldIn(value, name), schema: schema?.fields?.get(name), type: types?.get(name) };
    return [name, convert(field, this.#decimals)];
  }
}

/** A field that no column reads is dropped, so that it is no reason to reject. */
function namesRead(row: JsonObject, types: FieldTypes | undefined): string[] {
  return Object.keys(row).filter((name) => !types || types.has(name));
}
