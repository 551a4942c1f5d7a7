import { settleAll } from "../../base/concurrency.ts";
import { fingerprint } from "../../base/fingerprint.ts";
import { limits } from "../../base/limits.ts";
import { remembered } from "../../base/remembered.ts";
import { rowReader } from "../../base/schema/values.ts";
import { size } from "../../base/time/ranges.ts";
import type { Batch, StreamEntry } from "../../catalog/entries.ts";
import { offsetsOf, parsePartitionKey, partitionKeyOf, type Span } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import { segmentIndex } from "../../catalog/stream/segments.ts";
import type { EntryKey } from "../../catalog/watchers.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { names } from "../../sql/text.ts";
import { unpacked } from "../../storage/index/read-index.ts";
import { unpackedWhere } from "../../storage/index/read-segments.ts";
import { recordsAt } from "../../storage/scan.ts";
import { positions } from "../../storage/source/decode/decode-sql.ts";
import type { CatalogTask, ScanTask } from "../../storage/tasks/task.ts";
import type { FeedHole, FeedPage } from "../reports/reports.ts";
import { firstRows } from "../reports/row-page.ts";
import { cursorOf, type FeedOffsets, hasMark, offsetsIn } from "./cursor.ts";
import { type FeedRead, type NextOffsets, offsetsAtStamp, pendingSpans, planRead, readySpans } from "./plan-feed.ts";

/** After a cursor, or from the first commit at or after a stamp. With neither, from the start. */
export interface FeedStart {
  readonly after?: string | undefined;
  readonly stamp?: number | undefined;
}

/** The number of ready offsets in each stream. An entry is the same object until a commit changes it. */
const readyCountOf = remembered((entry: StreamEntry) => size(readySpans(entry)));

/** Reads some streams as one sequence of pages, from the log and the archive alike. */
export class Feed {
  /** The entries that change when it has news. */
  readonly keys: readonly EntryKey[];
  readonly #streams: readonly StreamSpec[];
  readonly #name: string;
  #lastMark: { readonly entries: unknown; readonly mark: string } | undefined;

  constructor(streams: readonly StreamSpec[]) {
    this.keys = streams.map(({ name }) => ["stream", name]);
    this.#streams = streams;
    this.#name = fingerprint(JSON.stringify(streams.map(({ name }) => name).sort()));
  }

  /** It costs the same however many streams there are, unless a commit has changed one since the last call. */
  isCaughtUp(snapshot: Snapshot, cursor: string): boolean {
    return hasMark(cursor, projectOf(snapshot), this.#markOf(snapshot));
  }

  async read(task: ScanTask & CatalogTask, start: FeedStart, limit: number): Promise<FeedPage> {
    const snapshot = await task.snapshot();
    const offsets = new Map(await this.#offsetsAt(task, snapshot, start));
    const records: FeedPage["records"][number][] = [];
    const holes: FeedHole[] = [];
    let bytes = 0;

    const nextReadOf = async (stream: StreamSpec) => {
      const read = await nextRead(task, snapshot, stream.name, offsets.get(stream.name) ?? {}, limit - records.length);
      return read ? [{ stream, ...read }] : [];
    };
    const advancePast = (stream: StreamSpec, spans: readonly Span[]): void => {
      const ends = spans.map((span) => [span.lane, span.to]);
      offsets.set(stream.name, { ...offsets.get(stream.name), ...Object.fromEntries(ends) });
    };
    const hasRoom = (): boolean => records.length < limit && bytes < limits.pageBytesMax;

    // The queue has at most one read for each stream, and the one with the oldest records goes first.
    const queue = (await settleAll(this.#streams.map(nextReadOf))).flat();
    for (let queries = 0; queries < limits.feedQueriesMax && hasRoom(); queries++) {
      const read = queue.sort((a, b) => a.stamp - b.stamp).shift();
      if (!read) break;
      const { stream, spans } = read;
      for (const hole of read.holes) holes.push(feedHole(stream, hole));
      const found = await readSpans(task, snapshot, stream, spans, limit - records.length, limits.pageBytesMax - bytes);
      records.push(...found.records);
      bytes += found.bytes;
      advancePast(stream, [...read.holes, ...found.spans]);
      queue.push(...(await nextReadOf(stream)));
    }

    const more = this.#streams.some(
      ({ name }) => pendingSpans(streamIn(snapshot, name), offsets.get(name) ?? {}).length > 0,
    );
    const mark = more ? "" : this.#markOf(snapshot);
    return { records, holes, cursor: cursorOf(projectOf(snapshot), mark, offsets), more };
  }

  async #offsetsAt(task: ScanTask, snapshot: Snapshot, { after, stamp }: FeedStart): Promise<FeedOffsets> {
    if (after !== undefined) return offsetsIn(after, projectOf(snapshot));
    if (stamp === undefined) return new Map();
    const straddles = ({ readFrom, readTo }: Batch): boolean => readFrom < stamp && stamp <= readTo;
    const startOf = async ({ name }: StreamSpec): Promise<[string, NextOffsets]> => [
      name,
      offsetsAtStamp(await unpackedWhere(task.pages, snapshot, name, straddles), name, stamp),
    ];
    const offsets = await settleAll(this.#streams.map(startOf));
    return new Map(offsets.filter(([, next]) => Object.keys(next).length > 0));
  }

  /** Names the present end of the feed. The ready offsets only grow, so their number changes whenever the end moves. */
  #markOf(snapshot: Snapshot): string {
    const entries = snapshot.all("stream");
    if (this.#lastMark?.entries === entries) return this.#lastMark.mark;
    let total = 0;
    for (const { name } of this.#streams) total += readyCountOf(streamIn(snapshot, name));
    this.#lastMark = { entries, mark: `${this.#name}-${total}` };
    return this.#lastMark.mark;
  }
}

/** Plans a read of segments, and not of the pages that sum them up, which would be far more than was asked for. */
async function nextRead(
  task: ScanTask,
  snapshot: Snapshot,
  stream: string,
  next: NextOffsets,
  count: number,
): Promise<FeedRead | undefined> {
  let read: FeedRead | undefined;
  await unpacked(task.pages, snapshot, segmentIndex(stream), (seen) => {
    read = planRead(seen, stream, next, count);
    return read?.batches ?? [];
  });
  return read;
}

function projectOf(snapshot: Snapshot): string {
  return snapshot.get("project", "project")?.id ?? "";
}

function feedHole(stream: StreamSpec, { kind, lane, from, to }: FeedRead["holes"][number]): FeedHole {
  return { stream: stream.name, kind, ...parsePartitionKey(lane), fromOffset: String(from), toOffset: String(to) };
}

/** Reads the first records of some spans. The `spans` that it returns end where the reader has now got to. */
async function readSpans(
  task: ScanTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  spans: readonly Span[],
  limit: number,
  bytesMax: number,
): Promise<{ records: FeedPage["records"]; spans: readonly Span[]; bytes: number }> {
  const rows = await recordsAt(task, snapshot, stream, offsetsOf(spans));
  if (!rows) return { records: [], spans, bytes: 0 };
  const selected = `(SELECT ${[...names(stream.columns), ...positions]} FROM ${rows})`;
  const { values, isCut, bytes } = await firstRows(task.sql, selected, positions.join(), limit, bytesMax);
  const read = rowReader(stream.columns);
  const records = values.map((row) => {
    const [source, partition, offset] = row.slice(-positions.length);
    return {
      stream: stream.name,
      source: Number(source),
      partition: Number(partition),
      offset: String(offset),
      value: read(row),
    };
  });
  const last = isCut ? records.at(-1) : undefined;
  if (!last) return { records, spans, bytes };
  const lastKey = partitionKeyOf(last.source, last.partition);
  const cutAt = spans.findIndex((span) => span.lane === lastKey);
  return { records, spans: [...spans.slice(0, cutAt), { lane: lastKey, from: 0, to: Number(last.offset) + 1 }], bytes };
}
