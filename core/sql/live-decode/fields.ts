import type { Value } from "../../base/live/values.ts";
import { backslash, closeBrace, openBrace, openBracket } from "./ascii.ts";
import type { Scanner } from "./scanner.ts";
import { noSpelling, type Spelling, spellingOf } from "./spelling.ts";
import { doubt, reject } from "./verdict.ts";

/** Takes the value that a scanner is at. */
export type ValueReader = (scanner: Scanner) => Value;

/** A field that has been met, or that a column comes from. */
interface Field {
  readonly name: Buffer;
  /** The name as most writers send it, with its quotes and colon. */
  readonly spelling: Spelling;
  /** Each reads the field for one column, whose place in the row is `slot`. */
  readonly readers: { readonly slot: number; readonly read: ValueReader }[];
  inner: Fields | undefined;
  /** The number of the last object that had this field. That finds a repeat with nothing to clear between objects. */
  seenIn: number;
  /** The field that came after this one last time. */
  next: Field | undefined;
}

/** Fields that no column reads are remembered too, so as to expect them. These bound that, for objects that are maps. */
const unwantedFieldsMax = 256;
const unwantedNameBytesMax = 64;

/**
 * The fields that are wanted from a JSON object, and where in a row each one goes. A topic's messages nearly all have their
 * fields in one order, so it first tries the name that came next in the last message.
 */
export class Fields {
  /** Other names are found by a hash of their bytes, since making a string of each would be most of a message's cost. */
  readonly #byHash = new Map<number, Field[]>();
  /** What comes before an object's first field. */
  readonly #opening = newField(Buffer.alloc(0), noSpelling);
  /** Stands for every field that there is no room to remember. */
  readonly #other = newField(Buffer.alloc(0), noSpelling);
  #unwantedFields = 0;
  #objectsRead = 0;

  add([name = "", ...rest]: readonly string[], slot: number, read: ValueReader): void {
    const bytes = Buffer.from(name);
    const field = this.#find(bytes, 0, bytes.length) ?? this.#remember(bytes);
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
    let previous = this.#opening;
    for (let more = scanner.enter(closeBrace); more; more = scanner.hasMore(closeBrace)) {
      let field = previous.next;
      if (field === undefined || !scanner.takeSpelling(field.spelling)) field = this.#takeName(scanner);
      previous.next = field;
      previous = field;
      const { readers, inner } = field;
      if (readers.length === 0 && inner === undefined) {
        scanner.skipValue();
        continue;
      }
      if (field.seenIn === object) reject();
      field.seenIn = object;
      const only = readers.length === 1 && inner === undefined ? readers[0] : undefined;
      if (only === undefined) readField(field, scanner, row);
      else row[only.slot] = only.read(scanner);
    }
  }

  #takeName(scanner: Scanner): Field {
    scanner.takeName();
    const { bytes, tokenStart, tokenEnd, unescaped } = scanner;
    if (unescaped === undefined) return this.#fieldCalled(bytes, tokenStart, tokenEnd);
    const name = Buffer.from(unescaped);
    return this.#fieldCalled(name, 0, name.length);
  }

  #fieldCalled(bytes: Buffer, start: number, end: number): Field {
    const known = this.#find(bytes, start, end);
    if (known !== undefined) return known;
    if (this.#unwantedFields === unwantedFieldsMax || end - start > unwantedNameBytesMax) return this.#other;
    this.#unwantedFields++;
    return this.#remember(Buffer.from(bytes.subarray(start, end)));
  }

  #remember(name: Buffer): Field {
    const spelled = Buffer.from(`${JSON.stringify(name.toString())}:`);
    // The scanner must see every escape for itself.
    const field = newField(name, spelled.includes(backslash) ? noSpelling : spellingOf(spelled));
    const hash = hashOf(name, 0, name.length);
    this.#byHash.set(hash, [...(this.#byHash.get(hash) ?? []), field]);
    return field;
  }

  #find(bytes: Buffer, start: number, end: number): Field | undefined {
    const candidates = this.#byHash.get(hashOf(bytes, start, end));
    if (candidates === undefined) return undefined;
    for (const field of candidates) if (isSameName(field.name, bytes, start, end)) return field;
    return undefined;
  }
}

function newField(name: Buffer, spelling: Spelling): Field {
  return { name, spelling, readers: [], inner: undefined, seenIn: 0, next: undefined };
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
