import { limits } from "../../../base/limits.ts";
import type { Value } from "../../../base/live/values.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import { declaredColumns } from "../../../plan/stream-spec.ts";
import { decodeHeaders, type Header } from "../../../ports/headers.ts";
import type { RecordWriter } from "../../../ports/log.ts";
import { Scanner } from "../../../sql/live-decode/scanner.ts";
import { doubt, reject, Verdict } from "../../../sql/live-decode/verdict.ts";
import {
  type HeaderColumn,
  headerColumns,
  type MessageOrTombstone,
  type Unpacked,
  unpackMessage,
  unpackMessages,
} from "../decode/unpack.ts";
import { type RowReader, rowReaderOf } from "./row-reader.ts";
import { VersionReader } from "./version-reader.ts";

// The live decoder takes each type's common spellings in JavaScript, and gives exactly the values that the SQL decoder
// in ../decode would. It calls any other message doubtful, and leaves that, and the words of every reject, to SQL.

/**
 * A stream's values in the order of its columns; or why there are none. "rejected" only where the SQL decoder is certain to
 * reject. "erased" comes from `LiveFilter`, which runs after the decoder.
 */
export type Outcome = readonly Value[] | "tombstone" | "rejected" | "doubtful" | "erased";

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
  const rows = rowReaderOf(declaredColumns(stream));
  const versions = stream.table && new VersionReader(stream, stream.table);
  const wantedHeaders = headerColumns(stream.columns);
  return () => new Writer(stream, rows, versions, wantedHeaders);
}

/** A copy of a message, which waits for the stream's format. `index` is its place among the outcomes. */
interface Waiting {
  readonly index: number;
  readonly loggedAt: number;
  readonly message: MessageOrTombstone & { readonly key: Buffer | null };
}

const withoutHeaders: Unpacked = { headers: new Map() };

class Writer implements DecodingWriter {
  readonly full = false;
  readonly #stream: StreamSpec;
  readonly #rows: RowReader;
  readonly #versions: VersionReader | undefined;
  readonly #wantedHeaders: readonly HeaderColumn[];
  readonly #offsets: number[] = [];
  readonly #outcomes: Outcome[] = [];
  readonly #waiting: Waiting[] = [];

  constructor(
    stream: StreamSpec,
    rows: RowReader,
    versions: VersionReader | undefined,
    wantedHeaders: readonly HeaderColumn[],
  ) {
    this.#stream = stream;
    this.#rows = rows;
    this.#versions = versions;
    this.#wantedHeaders = wantedHeaders;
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
    this.#offsets.push(offset);
    if (valueLength < 0 && !this.#versions) {
      this.#outcomes.push("tombstone");
      return;
    }
    const buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    try {
      const size = valueLength + Math.max(keyLength, 0) + Math.max(headersLength, 0);
      if (valueLength >= 0 && size > limits.recordBytesMax) reject();
      if (this.#stream.format) {
        const key = keyLength < 0 ? null : copyOf(buffer, keyStart, keyLength);
        const headers = headersIn(copyOf(buffer, headersStart, headersLength));
        const value = valueLength < 0 ? null : copyOf(buffer, valueStart, valueLength);
        this.#keepForFormat({ key, value, headers }, loggedAt);
        return;
      }
      if (this.#versions && valueLength < 0) {
        const key = keyLength < 0 ? null : viewOf(buffer, keyStart, keyLength);
        this.#outcomes.push(this.#versions.removal("tombstone", key, loggedAt));
        return;
      }
      const value = new Scanner(buffer, valueStart, valueStart + valueLength);
      const key = keyLength >= 0 && this.#rows.readsKey ? viewOf(buffer, keyStart, keyLength) : null;
      const unpacked =
        this.#wantedHeaders.length === 0
          ? withoutHeaders
          : unpackMessage(headersIn(viewOf(buffer, headersStart, headersLength)), this.#wantedHeaders);
      const values = "reject" in unpacked ? reject() : this.#rows.read(value, key, unpacked.headers, loggedAt);
      this.#outcomes.push(this.#versions?.write(values) ?? values);
    } catch (thrown) {
      this.#outcomes.push(outcomeOf(thrown));
    }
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

  #keepForFormat(message: Waiting["message"], loggedAt: number): void {
    this.#waiting.push({ index: this.#outcomes.length, loggedAt, message });
    // This only holds the message's place until `finish`.
    this.#outcomes.push("doubtful");
  }

  #readFormatted({ message, loggedAt }: Waiting, unpacked: Unpacked): Outcome {
    if ("reject" in unpacked) return "rejected";
    const value = new Scanner(Buffer.from(unpacked.json ?? ""));
    const key = typeof unpacked.key === "string" ? Buffer.from(unpacked.key) : message.key;
    const versions = this.#versions;
    const { change } = unpacked;
    const at = change?.at ?? loggedAt;
    try {
      if (versions && message.value === null) return versions.removal("tombstone", key, at);
      if (versions && (change?.kind === "delete" || change?.kind === "truncate"))
        return versions.removal(change.kind, key, at);
      const rows = versions && change?.unchanged ? versions.rowsFor(change) : this.#rows;
      const values = rows.read(value, rows.readsKey ? key : null, unpacked.headers, at);
      return versions?.write(values, change) ?? values;
    } catch (thrown) {
      return outcomeOf(thrown);
    }
  }
}

function outcomeOf(thrown: unknown): Outcome {
  if (thrown instanceof Verdict) return thrown.outcome;
  throw thrown;
}

/** Damaged headers are left for the SQL decoder to report, so that a log never takes the error for one of its own. */
function headersIn(bytes: Buffer): Header[] {
  try {
    return decodeHeaders(bytes);
  } catch {
    return doubt();
  }
}

function viewOf(buffer: Buffer, start: number, length: number): Buffer {
  return buffer.subarray(start, start + length);
}

function copyOf(buffer: Buffer, start: number, length: number): Buffer {
  return Buffer.from(viewOf(buffer, start, length));
}
