import { limits } from "../../base/limits.ts";
import type { Range } from "../../base/time/ranges.ts";
import type { Coverage } from "../../catalog/job/entries.ts";
import type { Arrival } from "../../storage/source/head/head-read.ts";

/** New records of a stream, or changes of the rows of a job, which have no offsets. `stream` is the name of the source. */
export interface SourceChanges extends Pick<Arrival, "stream" | "offsets" | "records" | "bytes"> {
  readonly times: readonly Range[];
}

/** Every arrival before this has been committed, and a job that has taken them all includes exactly this coverage. */
export interface Mark {
  readonly coverage: Coverage;
  /** Whether the coverage may differ in more than those arrivals, as when a backlog or another process has committed. */
  readonly isForeign: boolean;
}

/** What a job takes in at one go. */
export interface Mail {
  readonly arrivals: readonly SourceChanges[];
  /** Undefined if the arrivals have not been committed yet. */
  readonly mark: Mark | undefined;
}

/** What a decoded record takes beside the bytes of its message. */
const recordBytes = 50;

/** The records that wait for one job's operators, in order, with the commits between them. */
export class Mailbox {
  /** The arrivals of each commit. */
  #committed: (Mail & { readonly mark: Mark })[] = [];
  #arrivals: SourceChanges[] = [];
  #bytes = 0;
  #hasUnmarked = false;
  #isNextForeign = false;
  /** A head may have staged records before the job subscribed, or before this was cleared. The next tick commits those. */
  #mayHaveMissed = true;

  get isEmpty(): boolean {
    return this.#committed.length === 0 && this.#arrivals.length === 0;
  }

  get isOverfull(): boolean {
    return this.#bytes > limits.mailboxBytesMax;
  }

  /** Whether anything has arrived since the last mark, whether or not it has been taken. */
  get hasUnmarked(): boolean {
    return this.#hasUnmarked;
  }

  /** The stamp of the last mark that waits here, or -Infinity. Its commit may still be under way. */
  get markedStamp(): number {
    return this.#committed.at(-1)?.mark.coverage.stamp ?? -Infinity;
  }

  /** Whether a foreign mark is of a later commit than this. Until that is made, nothing says which records the mark adds. */
  hasForeignAfter(stamp: number): boolean {
    return this.#committed.some(({ mark }) => mark.isForeign && mark.coverage.stamp > stamp);
  }

  /** All that has not been taken, oldest first. */
  get waiting(): SourceChanges[] {
    return [...this.#committed.flatMap(({ arrivals }) => arrivals), ...this.#arrivals];
  }

  add(arrival: SourceChanges): void {
    this.#arrivals.push(arrival);
    this.#bytes += bytesOf([arrival]);
    this.#hasUnmarked = true;
  }

  /** The next mark is going to include more than the arrivals. */
  noteForeign(): void {
    this.#isNextForeign = true;
  }

  mark(coverage: Coverage): void {
    this.#committed.push({ arrivals: this.#arrivals, mark: { coverage, isForeign: this.#isNextForeign } });
    this.#arrivals = [];
    this.#hasUnmarked = false;
    this.#isNextForeign = false;
  }

  /** For each tick that the job is part of. `coverage` is called only if that tick may add to the job's records. */
  markTick(coverage: () => Coverage): void {
    if (this.#mayHaveMissed) this.noteForeign();
    if (this.#mayHaveMissed || this.#hasUnmarked) this.mark(coverage());
    this.#mayHaveMissed = false;
  }

  /** The next mark, if the job has taken all that came before it, and it needs no push of its own. */
  takeBareMark(needsPush: (mark: Mark) => boolean): Mark | undefined {
    const [next] = this.#committed;
    return next?.arrivals.length === 0 && !needsPush(next.mark) ? this.#committed.shift()?.mark : undefined;
  }

  /** It stops at the last mark if there is one, so that a job which is always a little behind still gets to publish. */
  take(): Mail {
    const committed = this.#committed.splice(0);
    const last = committed.at(-1)?.mark;
    const arrivals = last ? committed.flatMap((mail) => mail.arrivals) : this.#arrivals.splice(0);
    this.#bytes -= bytesOf(arrivals);
    return { arrivals, mark: last && { ...last, isForeign: committed.some(({ mark }) => mark.isForeign) } };
  }

  /** Drops the commits up to a stamp. What follows is compared with whatever the job includes by then. */
  dropThrough(stamp: number): void {
    const dropped = this.#committed.filter(({ mark }) => mark.coverage.stamp <= stamp);
    this.#bytes -= bytesOf(dropped.flatMap((mail) => mail.arrivals));
    this.#committed = this.#committed
      .slice(dropped.length)
      .map((mail) => ({ ...mail, mark: { ...mail.mark, isForeign: true } }));
    this.noteForeign();
  }

  /** For arrivals whose commit has failed. */
  clear(): void {
    this.#committed = [];
    this.#arrivals = [];
    this.#bytes = 0;
    this.#hasUnmarked = false;
    this.#mayHaveMissed = true;
    this.noteForeign();
  }
}

function bytesOf(arrivals: readonly SourceChanges[]): number {
  return arrivals.reduce((sum, { bytes, records }) => sum + bytes + recordBytes * records.length, 0);
}
