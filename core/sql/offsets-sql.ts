import { byPartition, type Offsets, parsePartitionKey } from "../catalog/offsets.ts";
import { inRanges, quote, sortable } from "./text.ts";

export function inOffsets(offsets: Offsets): string {
  const lanes = byPartition(offsets).map(([lane, ranges]) => {
    const { source, partition } = parsePartitionKey(lane);
    return `WHEN _partition = ${partition} AND _source = ${source} THEN ${inRanges("_offset", ranges, String)}`;
  });
  return lanes.length === 0 ? "false" : `(CASE ${lanes.join(" ")} ELSE false END)`;
}

/** A record's `_id`. As text it sorts by stream name and then position, which is how ties in time break. */
export function recordId(stream: string): string {
  return `${quote(`${stream}#`)} || ${["_source", "_partition", "_offset"].map(sortable).join(" || ")}`;
}

/** The position at the start of an `_id`, if it has one. */
export function positionIn(
  id: string,
): { stream: string; source: number; partition: number; offset: string } | undefined {
  const [, stream, source, partition, offset] = /^([\w.-]+)#[a-z](\d+)[a-z](\d+)[a-z](\d+)/.exec(id) ?? [];
  return stream && offset ? { stream, source: Number(source), partition: Number(partition), offset } : undefined;
}
