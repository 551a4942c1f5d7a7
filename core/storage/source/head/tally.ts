import { limits } from "../../../base/limits.ts";
import type { LiveRow, SignedRow } from "../../../base/live/values.ts";
import { sortableText } from "../../../base/live/values.ts";
import { bucketsOfTimes, mergeBuckets } from "../../../base/time/buckets.ts";
import { allTime } from "../../../base/time/ranges.ts";
import type { Span } from "../../../catalog/offsets.ts";
import { parsePartitionKey } from "../../../catalog/offsets.ts";
import type { MeasuredSpan } from "../../../catalog/stream/confirmed-time.ts";
import { confirmation } from "../../../catalog/stream/confirmed-time.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import type { Outcome } from "../live-decode/decoder.ts";
import type { Measured } from "../measure.ts";
import { snapshotBucket } from "../measure.ts";

/** Turns decoded messages into a scan's rows, and finds what the catalog keeps of them, as `measure` does in SQL. */
export class Tally {
  readonly records: SignedRow[] = [];
  /** Messages that were left out because they have an erased value. */
  dropped = 0;
  readonly #stream: string;
  readonly #timePosition: number;
  /** Where a version's kind is among its values, for a table that captures a database's changes. */
  readonly #changePosition: number | undefined;
  readonly #onTimeUntil: number;
  readonly #spans: MeasuredSpan[] = [];
  #rejected = 0;
  #tombstones = 0;

  constructor({ name, columns, time, table }: StreamSpec, now: number) {
    this.#stream = name;
    this.#timePosition = Object.keys(columns).indexOf(time);
    this.#changePosition = table?.isCaptured ? Object.keys(columns).indexOf("_change") : undefined;
    this.#onTimeUntil = now + limits.futureMs + 1;
  }

  add({ lane, from, to }: Span, offsets: readonly number[], outcomes: readonly Outcome[]): void {
    const { source, partition } = parsePartitionKey(lane);
    // The same as `recordId` in SQL.
    const idPrefix = `${this.#stream}#${sortableText(source)}${sortableText(partition)}`;
    const onTime: number[] = [];
    let newest = allTime.from;
    let newestOffset = from;
    for (const [at, outcome] of outcomes.entries()) {
      if (outcome === "tombstone") this.#tombstones++;
      else if (outcome === "erased") this.dropped++;
      else if (typeof outcome === "string") this.#rejected++;
      if (typeof outcome === "string") continue;
      const offset = offsets[at] ?? 0;
      const time = outcome[this.#timePosition] as number;
      this.records.push({ values: outcome, time, id: idPrefix + sortableText(offset), sign: 1 });
      if (time >= this.#onTimeUntil || !this.#showsProgress(outcome)) continue;
      onTime.push(time);
      if (time <= newest) continue;
      newest = time;
      newestOffset = offset;
    }
    this.#spans.push({ lane, from, to, newest, newestOffset, lastTimes: onTime.slice(-confirmation.records) });
  }

  /** The same as `showsProgressSql`. */
  #showsProgress(values: LiveRow["values"]): boolean {
    return this.#changePosition === undefined || values[this.#changePosition] !== "tombstone";
  }

  measured(): Measured {
    const at = this.#changePosition;
    const hasSnapshot = at !== undefined && this.records.some(({ values }) => values[at] === "snapshot");
    const times = new Float64Array(this.records.map(({ time }) => time));
    return {
      accepted: this.records.length,
      rejected: this.#rejected,
      tombstones: this.#tombstones,
      times: mergeBuckets([...(hasSnapshot ? [snapshotBucket] : []), ...bucketsOfTimes(times)]),
      spans: this.#spans,
    };
  }
}
