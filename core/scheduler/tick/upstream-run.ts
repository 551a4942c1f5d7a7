import type { Coverage } from "../../catalog/entries.ts";
import { countResultChanges, jobOfSource } from "../../catalog/job/result-changes.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { coveredChanges } from "../../catalog/stream/coverage.ts";
import type { SourceChanges } from "./mailbox.ts";
import type { FeedReader, Publisher, ResultFeed } from "./result-feed.ts";
import type { TickWriter } from "./ticker.ts";

/** What a job does with the news of the jobs that it reads. */
export interface UpstreamListener extends TickWriter {
  receive(changes: SourceChanges): void;
  /** It has missed a change, or has been given one that was dropped. */
  restart(): void;
}

/**
 * The jobs that one job reads, as its ticks see them. A retraction is of a row that came before, so the reader can push
 * their changes only as one unbroken run. This knows where that run began, and notices when it breaks: by a refresh or a
 * re-run of such a job, or by a tick in another process. With no such jobs, nothing here holds a reader back.
 */
export class UpstreamRun {
  readonly #feeds: readonly ResultFeed[];
  readonly #reader: FeedReader;
  /** Each source's count of changes when the run began, and at its end. */
  #start = new Map<string, number>();
  #end = new Map<string, number>();
  /** Whether the run lacks changes that had been made before it began, and are yet to be published. */
  #isIncomplete = false;

  constructor(feeds: readonly ResultFeed[], listener: UpstreamListener, snapshot: Snapshot) {
    this.#feeds = feeds;
    this.#reader = {
      writer: listener,
      onChanges: (changes) => listener.receive(changes),
      onPublished: (source, { from, to }) => {
        if (this.#end.get(source) === from) this.#end.set(source, to);
        else this.#isIncomplete = true;
      },
      onDropped: () => listener.restart(),
    };
    for (const feed of feeds) feed.readers.add(this.#reader);
    this.restart(snapshot);
  }

  get isEmpty(): boolean {
    return this.#feeds.length === 0;
  }

  /** Whether some of their changes are not published. No coverage then says what the reader has been given. */
  get isAwaited(): boolean {
    return this.#feeds.some(({ hasUnpublished }) => hasUnpublished);
  }

  /** The jobs that have such changes. */
  get publishers(): Publisher[] {
    return this.#feeds.flatMap(({ hasUnpublished, publisher }) => (hasUnpublished && publisher) || []);
  }

  hurry(): void {
    for (const publisher of this.publishers) publisher.hurry();
  }

  /** Begins a new run. The reader must drop all that it has been given. */
  restart(snapshot: Snapshot): void {
    const countOf = ({ source, publishedCount }: ResultFeed): number =>
      Math.max(countIn(snapshot, source), publishedCount);
    this.#start = new Map(this.#feeds.map((feed) => [feed.source, countOf(feed)]));
    this.#end = new Map(this.#start);
    this.#isIncomplete = this.isAwaited;
  }

  isBroken(snapshot: Snapshot): boolean {
    return this.#isIncomplete || [...this.#end].some(([source, count]) => countIn(snapshot, source) > count);
  }

  /** Whether the run has every change that a coverage lacks. */
  continues(coverage: Coverage, snapshot: Snapshot): boolean {
    const isReached = ([source, count]: [string, number]): boolean => (coveredChanges(coverage, source) ?? -1) >= count;
    return !this.isBroken(snapshot) && [...this.#start].every(isReached);
  }

  leave(): void {
    for (const feed of this.#feeds) feed.readers.delete(this.#reader);
  }
}

function countIn(snapshot: Snapshot, source: string): number {
  return countResultChanges(snapshot, jobOfSource(source) ?? "") ?? 0;
}
