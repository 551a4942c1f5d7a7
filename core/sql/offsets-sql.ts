import { byPartition, type Offsets, parsePartitionKey } from "../catalog/offsets.ts";
import { inRanges, lengthLetter, quote } from "./text.ts";

/** A condition that holds for the records at some offsets. */
export function inOffsets(offsets: Offsets): string {
  const cases = byPartition(offsets).map(([key, ranges]) => {
    const { source, partition } = parsePartitionKey(key);
    return `WHEN _partition = ${partition} AND _source = ${source} THEN ${inRanges("_offset", ranges, String)}`;
  });
  return cases.length === 0 ? "false" : `(CASE ${cases.join(" ")} ELSE false END)`;
}

/** A record's `_id`. As text it sorts by stream name and then position, which is how ties in time break. */
export function recordId(stream: string): string {
  // One concat copies each part once, and a small number's letter needs no text made for it. That halves the cost.
  const small = (number: string): string =>
    `CASE WHEN ${number} < 10 THEN 'a' WHEN ${number} < 100 THEN 'b' ELSE ${lengthLetter(number)} END, ${number}`;
  return `concat(${quote(`${stream}#`)}, ${small("_source")}, ${small("_partition")}, ${lengthLetter("_offset")}, _offset)`;
}

/** The position at the start of an `_id`, if it has one. */
export function positionIn(
  id: string,
): { stream: string; source: number; partition: number; offset: string } | undefined {
  const [, stream, source, partition, offset] = /^([\w.-]+)#[a-z](\d+)[a-z](\d+)[a-z](\d+)/.exec(id) ?? [];
  return stream && offset ? { stream, source: Number(source), partition: Number(partition), offset } : undefined;
}
