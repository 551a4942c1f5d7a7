import { timesOfRows } from "../../base/live/signed-rows.ts";
import type { SignedRow } from "../../base/live/values.ts";
import type { Range } from "../../base/time/ranges.ts";
import type { SourceChanges } from "./mailbox.ts";
import type { TickWriter } from "./ticker.ts";

/** A job as its feed sees it. */
export interface Publisher extends TickWriter {
  /** Publishes what it holds back in the next tick, whatever its freshness levels say. */
  hurry(): void;
}

/** A job that reads another, as that one's feed sees it. */
export interface FeedReader {
  readonly writer: TickWriter;
  onChanges(changes: SourceChanges): void;
  /** The tick that is being written has all of the changes so far. They bring the job's count from `from` to `to`. */
  onPublished(source: string, numbers: Range): void;
  /** Some of the changes so far may never be published. */
  onDropped(): void;
}

/**
 * Takes the changes of one job's rows to the jobs in this process that read them. They go as soon as they are made, so that
 * one tick can commit both the changes and what the readers make of them.
 */
export class ResultFeed {
  readonly source: string;
  readonly readers = new Set<FeedReader>();
  publisher: Publisher | undefined;
  /** Whether the job has made changes that no tick has written yet. */
  hasUnpublished = false;
  /** The job's count of changes after its last tick, whose commit may still be under way. */
  publishedCount = 0;

  constructor(source: string) {
    this.source = source;
  }

  deliver(rows: readonly SignedRow[]): void {
    this.hasUnpublished = true;
    if (this.readers.size === 0) return;
    const changes = { stream: this.source, offsets: {}, times: timesOfRows(rows), records: rows, bytes: 0 };
    for (const reader of this.readers) reader.onChanges(changes);
  }

  /** While the job has readers here, each of its ticks publishes all that it has. */
  notePublished(numbers: Range, isAll: boolean): void {
    this.hasUnpublished = !isAll;
    this.publishedCount = numbers.to;
    for (const reader of this.readers) reader.onPublished(this.source, numbers);
  }

  noteDropped(isAll: boolean): void {
    if (isAll) {
      this.hasUnpublished = false;
      this.publishedCount = 0;
    }
    for (const reader of this.readers) reader.onDropped();
  }
}
