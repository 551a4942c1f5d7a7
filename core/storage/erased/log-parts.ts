import { conflict } from "../../base/errors.ts";
import type { StreamEntry } from "../../catalog/entries.ts";
import { intersectOffsets, isEmpty, type Offsets, offsetsOf, spansOf, subtractOffsets } from "../../catalog/offsets.ts";
import { spansInLog, withTopic } from "../../catalog/stream/sources.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { acceptedRows, decodeAll } from "../source/decode/decode.ts";
import { fetchSpans } from "../source/fetch-spans.ts";
import type { ScanTask } from "../tasks/task.ts";
import { measureAt, type Part } from "./erase-segment.ts";
import { among } from "./find-erased.ts";

/** What a stream's topic holds now. */
export interface LogContents {
  readonly topicId: string;
  /** The stream's entry, with the topic among its sources even if no run has seen it yet. */
  readonly entry: StreamEntry;
  readonly offsets: Offsets;
}

export async function contentsOfLog(task: ScanTask, stream: StreamSpec, entry: StreamEntry): Promise<LogContents> {
  const topic = await (await task.logOf(stream)).describe(stream.topic);
  if (!topic) return { topicId: "", entry, offsets: {} };
  const seen = withTopic(entry, topic.id);
  return { topicId: topic.id, entry: seen, offsets: offsetsOf(spansInLog(seen, topic)) };
}

/**
 * Visits the log's messages at some offsets, those with an erased value included, in pieces that fit in memory. It gives the
 * offsets that the log no longer has.
 */
export async function inLogParts(
  task: ScanTask,
  stream: StreamSpec,
  entry: StreamEntry,
  wanted: Offsets,
  visit: (part: Part) => Promise<void>,
): Promise<Offsets> {
  let unvisited = wanted;
  // The log is described before each read, since its start may move.
  while (!isEmpty(unvisited)) {
    const log = await contentsOfLog(task, stream, entry);
    const readable = spansOf(intersectOffsets(unvisited, log.offsets));
    if (readable.length === 0) break;
    const fetched = await fetchSpans(task, stream, log.entry, readable, ({ messages, spans }) =>
      task.scoped(async () => {
        const { table } = await decodeAll(task, stream, messages);
        await visit({
          rows: acceptedRows(stream, table),
          messages: messages.relation,
          hasAllMessages: true,
          measure: (found) => measureAt(task.sql, stream, among(table, found), offsetsOf(spans)),
        });
      }),
    );
    if (fetched.spans.length === 0) throw conflict(`The log dropped records of "${stream.name}" as they were read.`);
    unvisited = subtractOffsets(unvisited, offsetsOf(fetched.spans));
  }
  return unvisited;
}
