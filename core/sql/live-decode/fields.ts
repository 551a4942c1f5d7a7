import type { Value } from "../../base/live/values.ts";
import { closeBrace, openBrace, openBracket, type Scanner } from "./scanner.ts";
import { doubt, reject } from "./verdict.ts";

/** Takes the value that a scanner is at. */
export type ValueReader = (scanner: Scanner) => Value;

/** A field that at least one column comes from, or comes from inside. */
interface Field {
  readonly name: Buffer;
  /** Each reads the field for one column, whose place in the row is `slot`. */
  readonly readers: { readonly slot: number; readonly read: ValueReader }[];
  inner: Fields | undefined;
  /** The number of the last object that had this field. That finds a repeat with nothing to clear between objects. */
  seenIn: number;
}

/** The fields that are wanted from a JSON object, and where in a row each one goes. */
export class Fields {
  /** Names are found by a hash of their bytes, since making a string of each would be most of a message's cost. */
  readonly #byHash = new Map<number, Field[]>();
  #objectsRead = 0;

  add([name = "", ...rest]: readonly string[], slot: number, read: ValueReader): void {
    const field = this.#fieldCalled(Buffer.from(name));
    if (rest.length === 0) {
      field.readers.push({ slot, read });
      return;
    }
    field.inner ??= new Fields();
    field.inner.add(rest, slot, read);
  }

  /** Takes the object that the scanner is at, and rejects anything else. A missing field's slot is left as it was. */
  readObject(scanner: Scanner, row: Value[]): void {
    if (scanner.peek() !== openBrace) reject();
    const object = ++this.#objectsRead;
    for (let more = scanner.enter(closeBrace); more; more = scanner.hasMore(closeBrace)) {
      scanner.takeName();
      const field = this.#fieldAt(scanner);
      if (field === undefined) {
        scanner.skipValue();
        continue;
      }
      if (field.seenIn === object) reject();
      field.seenIn = object;
      readField(field, scanner, row);
    }
  }

  #fieldCalled(name: Buffer): Field {
    const known = this.#find(name, 0, name.length);
    if (known !== undefined) return known;
    const field: Field = { name, readers: [], inner: undefined, seenIn: 0 };
    const hash = hashOf(name, 0, name.length);
    this.#byHash.set(hash, [...(this.#byHash.get(hash) ?? []), field]);
    return field;
  }

  #fieldAt({ bytes, tokenStart, tokenEnd, unescaped }: Scanner): Field | undefined {
    if (unescaped === undefined) return this.#find(bytes, tokenStart, tokenEnd);
    const name = Buffer.from(unescaped);
    return this.#find(name, 0, name.length);
  }

  #find(bytes: Buffer, start: number, end: number): Field | undefined {
    const candidates = this.#byHash.get(hashOf(bytes, start, end));
    if (candidates === undefined) return undefined;
    for (const field of candidates) if (isSameName(field.name, bytes, start, end)) return field;
    return undefined;
  }
}

/** Several columns may come from one field, so the scanner goes back to its start for each. */
function readField({ readers, inner }: Field, scanner: Scanner, row: Value[]): void {
  const start = scanner.at;
  for (const { slot, read } of readers) {
    scanner.at = start;
    row[slot] = read(scanner);
  }
  if (inner === undefined) return;
  scanner.at = start;
  const first = scanner.peek();
  // In SQL, a step of a path such as "0" also picks an item of an array.
  if (first === openBracket) doubt();
  if (first === openBrace) inner.readObject(scanner, row);
  else scanner.skipValue();
}

const hashMultiplier = 31;
/** V8 holds an integer of this many bits without allocating. */
const hashMask = 2 ** 30 - 1;

function hashOf(bytes: Buffer, start: number, end: number): number {
  let hash = 0;
  for (let at = start; at < end; at++) hash = (Math.imul(hash, hashMultiplier) + (bytes[at] as number)) & hashMask;
  return hash;
}

function isSameName(name: Buffer, bytes: Buffer, start: number, end: number): boolean {
  if (name.length !== end - start) return false;
  for (let at = 0; at < name.length; at++) if (name[at] !== bytes[start + at]) return false;
  return true;
}
