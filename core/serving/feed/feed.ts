import { fingerprint } from "../../base/fingerprint.ts";
import { limits } from "../../base/limits.ts";
import { rowReader } from "../../base/schema/values.ts";
import { size } from "../../base/time/ranges.ts";
import type { StreamEntry } from "../../catalog/entries.ts";
import { offsetsOf, parsePartitionKey, partitionKeyOf, type Span } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { streamIn } from "../../catalog/streams/read.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { names } from "../../sql/text.ts";
import { recordsAt } from "../../storage/scan.ts";
import { positions } from "../../storage/source/decode/decode-sql.ts";
import type { CatalogTask, ScanTask } from "../../storage/tasks/task.ts";
import type { FeedHole, FeedPage } from "../reports/reports.ts";
import { firstRows } from "../reports/row-page.ts";
import { cursorOf, hasMark, type Places, placesIn } from "./cursor.ts";
import { type Place, pendingSpans, placeAt, planStep, readySpans } from "./plan-feed.ts";

/** After a cursor, or from the first commit at or after a stamp. With neither, from the start. */
export interface FeedStart {
  readonly after?: string | undefined;
  readonly stamp?: number | undefined;
}

const readyCounts = new WeakMap<StreamEntry, number>();

/** Some streams as one feed, through both tiers. */
export class Feed {
  readonly #streams: readonly StreamSpec[];
  readonly #name: string;
  #marked: { readonly entries: unknown; readonly mark: string } | undefined;

  constructor(streams: readonly StreamSpec[]) {
    this.#streams = streams;
    this.#name = fingerprint(JSON.stringify(streams.map(({ name }) => name).sort()));
  }

  /** It costs the same however many streams there are, unless a commit has changed one since the last call. */
  isCaughtUp(snapshot: Snapshot, cursor: string): boolean {
    return hasMark(cursor, projectOf(snapshot), this.#markOf(snapshot));
  }

  async read(task: ScanTask & CatalogTask, start: FeedStart, limit: number): Promise<FeedPage> {
    const snapshot = await task.snapshot();
    const places = new Map(this.#placesAt(snapshot, start));
    const records: FeedPage["records"][number][] = [];
    const holes: FeedHole[] = [];
    const stepOf = (stream: StreamSpec) => {
      const step = planStep(snapshot, stream.name, places.get(stream.name) ?? {}, limit - records.length);
      return step ? [{ stream, ...step }] : [];
    };
    const pass = (stream: StreamSpec, spans: readonly Span[]): void => {
      const ends = spans.map(({ lane, to }) => [lane, to]);
      places.set(stream.name, { ...places.get(stream.name), ...Object.fromEntries(ends) });
    };
    const steps = this.#streams.flatMap(stepOf);
    for (
      let [queries, bytes] = [0, 0];
      queries < limits.feedQueriesMax && records.length < limit && bytes < limits.pageBytesMax;
      queries++
    ) {
      const step = steps.sort((a, b) => a.stamp - b.stamp).shift();
      if (!step) break;
      const { stream } = step;
      for (const { kind, lane, from, to } of step.holes)
        holes.push({
          stream: stream.name,
          kind,
          ...parsePartitionKey(lane),
          fromOffset: String(from),
          toOffset: String(to),
        });
      const found = await readSpans(
        task,
        snapshot,
        stream,
        step.spans,
        limit - records.length,
        limits.pageBytesMax - bytes,
      );
      records.push(...found.records);
      bytes += found.bytes;
      pass(stream, [...step.holes, ...found.spans]);
      steps.push(...stepOf(stream));
    }
    const more = this.#streams.some(
      ({ name }) => pendingSpans(streamIn(snapshot, name), places.get(name) ?? {}).length > 0,
    );
    return { records, holes, cursor: cursorOf(projectOf(snapshot), more ? "" : this.#markOf(snapshot), places), more };
  }

  #placesAt(snapshot: Snapshot, { after, stamp }: FeedStart): Places {
    if (after !== undefined) return placesIn(after, projectOf(snapshot));
    if (stamp === undefined) return new Map();
    const places = this.#streams.map(({ name }): [string, Place] => [name, placeAt(snapshot, name, stamp)]);
    return new Map(places.filter(([, place]) => Object.keys(place).length > 0));
  }

  /** What can be given only grows, so its size tells any two moments apart. */
  #markOf(snapshot: Snapshot): string {
    const entries = snapshot.all("stream");
    if (this.#marked?.entries === entries) return this.#marked.mark;
    let total = 0;
    for (const { name } of this.#streams) {
      const entry = streamIn(snapshot, name);
      const count = readyCounts.get(entry) ?? size(readySpans(entry));
      readyCounts.set(entry, count);
      total += count;
    }
    this.#marked = { entries, mark: `${this.#name}-${total}` };
    return this.#marked.mark;
  }
}

function projectOf(snapshot: Snapshot): string {
  return snapshot.get("project", "project")?.id ?? "";
}

/** The first records of some spans, and the parts of the spans that they exhaust. */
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
  const lane = partitionKeyOf(last.source, last.partition);
  const before = spans.slice(
    0,
    spans.findIndex((span) => span.lane === lane),
  );
  return { records, spans: [...before, { lane, from: 0, to: Number(last.offset) + 1 }], bytes };
}
