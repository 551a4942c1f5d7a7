import { compressSync } from "snappy";
import { BufferPool } from "../../../base/buffer-pool.ts";
import type { CompilePlan, ValuePlan } from "../../../ports/bulk-format.ts";
import type { PlacedChunk } from "../../parquet/chunks.ts";
import { PlainColumn, scratchBytesMax } from "../../parquet/plain-column.ts";
import { addChunks, type SharedFile } from "../../parquet/shared-file.ts";
import type { BulkDecoder } from "../bulk-decode/bulk-decoder.ts";
import type { StreamShape } from "../live-decode/message-reader.ts";
import { type GroupTimes, timesOfGroup } from "./group-times.ts";
import type { MessageGroup } from "./message-group.ts";
import { messageChunks, positionChunks } from "./raw-chunks.ts";

/** One group of a spool's messages, and the files that it goes to. It is plain data, so that any thread can write it. */
export interface GroupWork {
  readonly group: MessageGroup;
  readonly rawFile: SharedFile;
  /** Undefined if only SQL can decode the stream. */
  readonly decoding: { readonly shape: StreamShape; readonly file: SharedFile } | undefined;
  /** Undefined if the stream has no format. */
  readonly plans?: readonly ValuePlan[] | undefined;
}

export interface WrittenGroup {
  readonly rows: number;
  readonly raw: readonly PlacedChunk[];
  readonly decoded: readonly PlacedChunk[];
  /** How many of its messages are left for SQL to decode. */
  readonly doubtful: number;
  /** Undefined if any are. */
  readonly times?: GroupTimes | undefined;
}

/** Adds a group's messages to one file as they came, and to another as the stream's columns. */
export function writeGroup(
  { group, rawFile, decoding, plans }: GroupWork,
  decoderOf: (shape: StreamShape) => BulkDecoder,
  compile: CompilePlan | undefined,
): WrittenGroup {
  const { rows } = group;
  const positions = positionChunks(group);
  const raw = addChunks(rawFile, [...positions, ...messageChunks(group)], snappy);
  if (!decoding) return { rows, raw, decoded: [], doubtful: rows };
  const decoder = decoderOf(decoding.shape);
  const { chunks, doubtful } = decoder.decode(group, plans && compile && { plans, compile });
  const eventTimes = doubtful === 0 ? decoder.eventTimes(rows) : undefined;
  const decoded = addChunks(decoding.file, [...chunks, ...positions], snappy);
  return { rows, raw, decoded, doubtful, times: eventTimes && timesOfGroup(group, eventTimes) };
}

/** The compressor takes a page in one piece. A new buffer for each would cost more than the copy does. */
const sparePages = new BufferPool(() => new PlainColumn(scratchBytesMax));

/** Snappy takes half the time that zstd does. Compaction later writes a day-old sibling again, in zstd. */
function snappy(parts: readonly Uint8Array[]): Uint8Array {
  const page = sparePages.take();
  for (const part of parts) page.addPart(part);
  const compressed = compressSync(page.values());
  page.clear();
  sparePages.give(page);
  return compressed;
}
