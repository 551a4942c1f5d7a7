import { isUtf8 } from "node:buffer";
import type { Value } from "../../../base/live/values.ts";
import { originOf, type Schema } from "../../../base/schema/data-type.ts";
import { timestampRange } from "../../../base/time/instant.ts";
import { openBracket } from "../../../sql/live-decode/ascii.ts";
import { Fields } from "../../../sql/live-decode/fields.ts";
import { RowShape, textReader, valueReader } from "../../../sql/live-decode/readers.ts";
import { checkRounding } from "../../../sql/live-decode/rounding.ts";
import { Scanner } from "../../../sql/live-decode/scanner.ts";
import { doubt, reject } from "../../../sql/live-decode/verdict.ts";
import type { HeaderTexts } from "../decode/unpack-message.ts";

/** A column that is the whole of a key or header. */
interface TextColumn {
  readonly slot: number;
  readonly read: (text: string) => Value;
}

/** Gathers a stream's columns from the parts of a message. It mirrors `decodeSql`. */
export class RowReader {
  readonly readsKey: boolean;
  readonly #shape: RowShape;
  #valueFields: Fields | undefined;
  #keyFields: Fields | undefined;
  readonly #wholeKey: TextColumn[] = [];
  readonly #headers: (TextColumn & { readonly name: string })[] = [];
  readonly #loggedSlots: number[] = [];

  constructor(columns: Schema) {
    this.#shape = new RowShape(columns);
    for (const [slot, [name, type]] of Object.entries(columns).entries()) {
      const origin = originOf(name, type);
      if (origin.part === "timestamp") this.#loggedSlots.push(slot);
      else if (origin.part === "header") this.#headers.push({ slot, name: origin.name, read: textReader(type) });
      else if (origin.part === "key" && origin.path.length === 0) this.#wholeKey.push({ slot, read: textReader(type) });
      else this.#fieldsOf(origin.part).add(origin.path, slot, valueReader(type, origin.path.at(-1) ?? ""));
    }
    this.readsKey = this.#keyFields !== undefined || this.#wholeKey.length > 0;
  }

  /** Gives a message's values, or throws a `Verdict`. The key must be null unless `readsKey`. */
  read(value: Scanner, key: Buffer | null, headers: HeaderTexts, loggedAt: number): Value[] {
    const row = this.#shape.empty();
    if (this.#valueFields !== undefined) readDocument(this.#valueFields, value, row);
    if (key !== null) this.#readKey(key, row);
    for (const { slot, name, read } of this.#headers) {
      const text = headers.get(name);
      if (text !== undefined) row[slot] = read(text);
    }
    if (loggedAt >= 0 && loggedAt < timestampRange.to) for (const slot of this.#loggedSlots) row[slot] = loggedAt;
    return this.#shape.checked(row);
  }

  #fieldsOf(part: "value" | "key"): Fields {
    if (part === "value") {
      this.#valueFields ??= new Fields();
      return this.#valueFields;
    }
    this.#keyFields ??= new Fields();
    return this.#keyFields;
  }

  #readKey(key: Buffer, row: Value[]): void {
    if (!isUtf8(key)) reject();
    for (const { slot, read } of this.#wholeKey) row[slot] = read(key.toString());
    if (this.#keyFields === undefined) return;
    // Unlike a value, a key may be an array, or a JSON null.
    const scanner = new Scanner(key);
    if (scanner.peek() === openBracket) doubt();
    if (scanner.takeNull()) scanner.expectEnd();
    else readDocument(this.#keyFields, scanner, row);
  }
}

function readDocument(fields: Fields, scanner: Scanner, row: Value[]): void {
  fields.readObject(scanner, row);
  scanner.expectEnd();
  checkRounding(scanner);
}

const readersByShape = new Map<string, RowReader>();

/** Streams with the same columns share a reader, so that a thousand of them don't crowd the processor's cache. */
export function rowReaderOf(columns: Schema): RowReader {
  const shape = JSON.stringify(columns);
  const reader = readersByShape.get(shape) ?? new RowReader(columns);
  readersByShape.set(shape, reader);
  return reader;
}
