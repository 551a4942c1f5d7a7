import { type ParquetChunk, runsChunk } from "../../parquet/chunks.ts";
import type { ParquetColumn } from "../../parquet/footer.ts";
import { Levels } from "../../parquet/levels.ts";
import { optionalChunk } from "../../parquet/optional-chunk.ts";
import { PlainColumn, uint32 } from "../../parquet/plain-column.ts";
import { wholeNumbersChunk } from "../../parquet/whole-numbers.ts";
import type { Blobs, MessageGroup } from "./message-group.ts";

export const positionColumns: readonly ParquetColumn[] = [
  { name: "_source", type: "INT32", repetition: "required" },
  { name: "_partition", type: "INT32", repetition: "required" },
  { name: "_offset", type: "INT64", repetition: "optional" },
];

/** Those of a segment's raw sibling. */
export const rawColumns: readonly ParquetColumn[] = [
  ...positionColumns,
  { name: "loggedAt", type: "INT64", annotation: "utcMicroseconds", repetition: "optional" },
  { name: "key", type: "BYTE_ARRAY", repetition: "optional" },
  { name: "value", type: "BYTE_ARRAY", repetition: "optional" },
  { name: "headers", type: "BYTE_ARRAY", repetition: "optional" },
  { name: "reject", type: "BYTE_ARRAY", annotation: "text", repetition: "optional" },
];

const firstCapacity = 256;
const microsPerMs = 1000;

export function positionChunks({ partitions, offsets }: MessageGroup): ParquetChunk[] {
  const runsOf = (part: "source" | "partition"): ParquetChunk => {
    const runs = partitions.map((run) => ({ value: run[part], rows: run.rows }));
    const sorted = Uint32Array.from(runs, ({ value }) => value).sort();
    const bounds = { least: uint32(sorted[0] ?? 0), greatest: uint32(sorted.at(-1) ?? 0) };
    return { ...runsChunk(runs, "INT32"), statistics: { nulls: 0, bounds } };
  };
  return [runsOf("source"), runsOf("partition"), wholeNumbersChunk(offsets, new PlainColumn(firstCapacity))];
}

/** The chunks that follow the position, with no message rejected. */
export function messageChunks(group: MessageGroup): ParquetChunk[] {
  return [
    wholeNumbersChunk(group.loggedAt, new PlainColumn(firstCapacity), microsPerMs),
    ...[group.keys, group.values, group.headers].map(blobsChunk),
    rejectsChunk(group.rows, []),
  ];
}

/** A message's row in its group, and why it didn't decode. */
export type Reject = readonly [row: number, reason: string];

/** The rejects are in the order of their rows. */
export function rejectsChunk(rows: number, rejects: readonly Reject[]): ParquetChunk {
  const levels = new Levels();
  const reasons = new PlainColumn(firstCapacity);
  let next = 0;
  for (const [row, reason] of rejects) {
    levels.add(0, row - next);
    levels.add(1);
    reasons.addText(reason);
    next = row + 1;
  }
  levels.add(0, rows - next);
  return optionalChunk(rows, levels, reasons.values());
}

function blobsChunk({ lengths, bytes }: Blobs): ParquetChunk {
  const levels = new Levels();
  if (bytes.length === 0) levels.add(0, lengths.length);
  else for (let row = 0; row < lengths.length; row++) levels.add((lengths[row] as number) < 0 ? 0 : 1);
  return optionalChunk(lengths.length, levels, bytes);
}
