import type { StreamSpec } from "../../../plan/stream-spec.ts";
import type { RecordWriter } from "../../../ports/log.ts";
import { Scanner } from "../../../sql/live-decode/scanner.ts";
import { type MessageOrTombstone, unpackMessages } from "../decode/unpack.ts";
import type { Unpacked } from "../decode/unpack-message.ts";
import {
  headersIn,
  MessageCursor,
  MessageReader,
  outcomeOf,
  type Part,
  type Reading,
  shapeOf,
} from "./message-reader.ts";

// The live decoder takes each type's common spellings in JavaScript, and gives exactly the values that the SQL decoder
// in ../decode would. It calls any other message doubtful, and leaves that, and the words of every reject, to SQL.

/** "erased" comes from `LiveFilter`, which runs after the decoder. */
export type Outcome = Reading | "erased";

/** Takes records from a log, as a RecordWriter does (`full` is always false). It doesn't keep the `bytes` it is given. */
export interface DecodingWriter extends RecordWriter {
  /**
   * The offsets given so far, and each one's outcome, in the same order. It is a promise only because a stream's
   * `format` is async; it throws what the format throws.
   */
  finish(signal?: AbortSignal): Promise<{ readonly offsets: readonly number[]; readonly outcomes: readonly Outcome[] }>;
}

/** Compiled once for a stream; each call of the result begins a new set of records. */
export function liveDecoder(stream: StreamSpec): () => DecodingWriter {
  const reader = new MessageReader(shapeOf(stream));
  return () => new Writer(stream, reader);
}

/** A copy of a message, which waits for the stream's format. `index` is its place among the outcomes. */
interface Waiting {
  readonly index: number;
  readonly loggedAt: number;
  readonly message: MessageOrTombstone & { readonly key: Buffer | null };
}

class Writer implements DecodingWriter {
  readonly full = false;
  readonly #stream: StreamSpec;
  readonly #reader: MessageReader;
  readonly #message = new MessageCursor();
  readonly #offsets: number[] = [];
  readonly #outcomes: Outcome[] = [];
  readonly #waiting: Waiting[] = [];
  #bytes: Uint8Array | undefined;

  constructor(stream: StreamSpec, reader: MessageReader) {
    this.#stream = stream;
    this.#reader = reader;
  }

  add(
    offset: number,
    loggedAt: number,
    bytes: Uint8Array,
    keyStart: number,
    keyLength: number,
    valueStart: number,
    valueLength: number,
    headersStart: number,
    headersLength: number,
  ): void {
    const message = this.#message;
    const { key, value, headers } = message;
    if (bytes !== this.#bytes) {
      this.#bytes = bytes;
      value.moveInto(bytes);
      key.moveBeside(value);
      headers.moveBeside(value);
    }
    message.loggedAt = loggedAt;
    key.moveTo(keyStart, keyLength);
    value.moveTo(valueStart, valueLength);
    headers.moveTo(headersStart, headersLength);
    this.#offsets.push(offset);
    this.#outcomes.push(this.#stream.format ? this.#keepForFormat(message) : this.#reader.read(message));
  }

  async finish(signal?: AbortSignal): ReturnType<DecodingWriter["finish"]> {
    const waiting = this.#waiting.slice();
    const offsets = this.#offsets.slice();
    if (waiting.length > 0) {
      const messages = waiting.map(({ message }) => message);
      const unpacked = await unpackMessages(this.#stream, messages, signal);
      for (const [at, one] of waiting.entries())
        this.#outcomes[one.index] = this.#readFormatted(one, unpacked[at] as Unpacked);
      this.#waiting.splice(0, waiting.length);
    }
    return { offsets, outcomes: this.#outcomes.slice(0, offsets.length) };
  }

  #keepForFormat(cursor: MessageCursor): Outcome {
    if (cursor.value.length < 0 && !this.#reader.versions) return "tombstone";
    if (cursor.isTooLarge()) return "rejected";
    try {
      const message = {
        key: copyOf(cursor.key),
        value: copyOf(cursor.value),
        headers: headersIn(copyOf(cursor.headers)),
      };
      this.#waiting.push({ index: this.#outcomes.length, loggedAt: cursor.loggedAt, message });
      // This only holds the message's place until `finish`.
      return "doubtful";
    } catch (thrown) {
      return outcomeOf(thrown);
    }
  }

  #readFormatted({ message, loggedAt }: Waiting, unpacked: Unpacked): Outcome {
    if ("reject" in unpacked) return "rejected";
    const value = new Scanner(Buffer.from(unpacked.json ?? ""));
    const key = typeof unpacked.key === "string" ? Buffer.from(unpacked.key) : message.key;
    const { versions } = this.#reader;
    const { change } = unpacked;
    const at = change?.at ?? loggedAt;
    try {
      if (versions && message.value === null) return versions.removal("tombstone", key, at);
      if (versions && (change?.kind === "delete" || change?.kind === "truncate"))
        return versions.removal(change.kind, key, at);
      const rows = versions && change?.unchanged ? versions.rowsFor(change) : this.#reader.rows;
      const values = rows.read(value, rows.readsKey ? key : null, unpacked.headers, at);
      return versions?.write(values, change) ?? values;
    } catch (thrown) {
      return outcomeOf(thrown);
    }
  }
}

function copyOf(part: Part): Buffer | null {
  const bytes = part.slice();
  return bytes && Buffer.from(bytes);
}
